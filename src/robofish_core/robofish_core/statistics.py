"""95% confidence intervals, from Student's t distribution. Values that are NaN are left out."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from robofish_core.arrays import Array

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean of `count` values and half its interval's width, which is NaN for too few values."""

    mean: float
    margin: float
    count: int

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean of independent values. For paired samples, pass their differences."""
    mean, variance, count = _moments(values)
    return Estimate(mean, t_margin(math.sqrt(variance), count - 1), count)


def difference_interval(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The mean of `first` minus that of `second`, for independent samples (Welch)."""
    (a, a_variance, a_count), (b, b_variance, b_count) = _moments(first), _moments(second)
    variance, freedom = a_variance + b_variance, 1.0
    if variance > 0:
        a_share, b_share = a_variance / variance, b_variance / variance
        freedom = 1 / (a_share**2 / (a_count - 1) + b_share**2 / (b_count - 1))
    return Estimate(a - b, t_margin(math.sqrt(variance), freedom), a_count + b_count)


def _moments(values: ArrayLike) -> tuple[float, float, int]:
    """The mean, the variance of that mean, and the count."""
    known: Array = np.asarray(values, dtype=float).ravel()
    known = known[~np.isnan(known)]
    count = len(known)
    mean = float(known.mean()) if count else math.nan
    return mean, float(known.var(ddof=1)) / count if count > 1 else math.nan, count


def t_margin(error: Array, freedom: float) -> Array:
    """Half the interval's width, for a standard error or an array of them."""
    from scipy.special import stdtrit  # It is slow to import, and one trial's report does without.

    return float(stdtrit(max(freedom, 1), (1 + CONFIDENCE) / 2)) * error
