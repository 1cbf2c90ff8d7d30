import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from robofish_core.spreadsheet import from_cell, to_cell
from robofish_core.statistics import difference_interval, mean_interval

samples = st.lists(st.integers(-1000, 1000), min_size=2, max_size=20, unique=True)


def test_an_interval_matches_the_t_table_and_leaves_out_nan():
    estimate = mean_interval([1, 2, math.nan, 3])
    assert (estimate.mean, estimate.count) == (2, 3)
    assert estimate.high == pytest.approx(2 + 4.303 / math.sqrt(3), abs=1e-3)


def test_one_value_has_no_interval_and_equal_values_have_no_width():
    assert math.isnan(mean_interval([5]).margin)
    assert math.isnan(difference_interval([5], [1, 2]).margin)
    assert difference_interval([5, 5], [1, 1]).margin == 0


@given(samples, samples)
def test_a_difference_is_that_of_welchs_test(first, second):
    estimate = difference_interval(first, second)
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=1e-6)


@given(st.text("'=+-@ \t\rab", max_size=5))
def test_a_cell_is_never_a_formula_and_reads_back(text):
    assert not to_cell(text).lstrip().startswith(tuple("=+-@"))
    assert from_cell(to_cell(text)) == text
