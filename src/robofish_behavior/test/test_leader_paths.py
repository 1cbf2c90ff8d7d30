import pytest

from robofish_behavior.settings import PolicySettings


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("run/policy.onnx", "{}/run/policy.onnx"),
        ("first", "{}/first"),
        ("escort", "escort"),
        ("misspelt", "misspelt"),
        ("mill:x=0.1", "mill:x=0.1"),
        ("yoked:track=a,b.csv,skip=3", "yoked:track={}/a,b.csv,skip=3"),
    ],
)
def test_a_leaders_path_counts_from_the_file_that_names_it(tmp_path, typed, meant):
    for folder in ("first", "escort"):
        (tmp_path / folder).mkdir()
    (tmp_path / "rig.yaml").write_text(f"policy: {typed}")
    assert PolicySettings.load(tmp_path / "rig.yaml").policy == meant.format(tmp_path)
