import pytest

from vico import VicoError
from vico.formats.manifest import Attempt, is_finished, read_manifest
from vico.io import storage


@pytest.fixture(params=["local", "s3"])
def out(request, tmp_path):
    if request.param == "local":
        return str(tmp_path / "out")
    return f"{request.getfixturevalue('s3_bucket')}/{tmp_path.name}"


def finish(out, name, **options):
    with Attempt(out, "counts", **options) as attempt:
        return attempt.commit({"name": name}, [], {"words": 1})


def data_folders(out):
    return [name for name in storage.list_names(out) if name.startswith("data-")]


def test_an_attempt_that_fails_leaves_nothing(out):
    with pytest.raises(ZeroDivisionError), Attempt(out, "counts"):
        _ = 1 / 0
    assert not is_finished(out)
    assert data_folders(out) == []


def test_a_result_is_replaced_only_when_asked(out):
    finish(out, "old")
    with pytest.raises(VicoError, match="--overwrite"):
        finish(out, "unasked")
    new = finish(out, "new", overwrite=True)
    assert read_manifest(out, "counts") == new
    assert data_folders(out) == [new.data]


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_attempts_one_wins_whole_and_the_other_says_so(out, overwrite):
    if overwrite:
        finish(out, "old")
    with (
        pytest.raises(VicoError, match="Another job finished"),
        Attempt(out, "counts", overwrite=overwrite) as slow,
    ):
        winner = finish(out, "quick", overwrite=overwrite)
        slow.commit({"name": "slow"}, [], {})
    assert read_manifest(out, "counts") == winner
    assert data_folders(out) == [winner.data]
