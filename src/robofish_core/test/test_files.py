import pytest

from robofish_core.errors import UserError
from robofish_core.files import claiming


def test_a_second_job_cannot_take_the_name_of_one_under_way(tmp_path):
    with claiming(tmp_path / "tracks.csv") as scratch:
        scratch.write_text("first")
        with pytest.raises(UserError, match="already exists"), claiming(tmp_path / "tracks.csv"):
            pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_a_job_that_fails_gives_its_name_back(tmp_path):
    with pytest.raises(KeyboardInterrupt), claiming(tmp_path / "tracks.csv"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
