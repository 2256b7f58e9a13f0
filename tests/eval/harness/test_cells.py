import json

import pytest

from vico import VicoError
from vico_eval.evaluation import evaluate
from vico_eval.registry import TASKS, EvalSettings
from vico_eval.words.clustering import Clustering


@pytest.fixture
def scored(monkeypatch):
    """The number of words in each clustering cell that runs."""
    score, sizes = Clustering.score, []
    monkeypatch.setattr(
        Clustering, "score", lambda self, *rest: sizes.append(len(self.items)) or score(self, *rest)
    )
    return sizes


@pytest.fixture
def run(world, tmp_path):
    settings = EvalSettings(labels=world.labels, task=("clustering", "held-out"), no_controls=True)
    return lambda *vectors: evaluate(vectors, tmp_path, settings, overwrite=True)


def test_only_cells_that_saw_something_new_run_again(world, run, scored):
    other = world.write_vectors("other.txt", world.words, world.vectors + 1)
    first = run(world.model)
    assert run(world.model) == first
    run(world.model, other)
    assert scored == [40, 40, 40]  # The file is scored centred, and raw.
    world.write_vectors("other.txt", world.words, world.vectors + 2)
    run(world.model, other)
    run(world.model, world.text)  # which lacks four words, so all meet other items
    assert scored == [40] * 5 + [36] * 3


def test_only_a_new_version_of_its_task_expires_a_cell(world, run, scored, monkeypatch):
    run(world.model)
    for task, runs in ("held-out", [40]), ("clustering", [40, 40]):
        monkeypatch.setitem(TASKS, task, TASKS[task]._replace(version=0))
        run(world.model)
        assert scored == runs


def test_a_damaged_cell_is_scored_again(world, run, tmp_path):
    first = run(world.model)
    for path in (tmp_path / "cells").iterdir():
        path.write_text("[{")
    assert run(world.model) == first


def test_a_failing_cell_is_shown_and_costs_no_other(world, run, tmp_path, monkeypatch):
    score = Clustering.score
    narrow = world.write_vectors("narrow.txt", world.words, world.vectors[:, :3])
    monkeypatch.setattr(
        Clustering,
        "score",
        lambda self, one, seed: 1 / 0 if one.parts[0].shape[1] == 3 else score(self, one, seed),
    )
    with pytest.raises(VicoError, match="clustering on labels for narrow: ZeroDivisionError"):
        run(narrow, world.model)
    results = json.loads((tmp_path / "results.json").read_text())
    assert [failure["vectors"] for failure in results["failed"]] == ["narrow", "narrow (raw)"]
    assert {(row["task"], *row["scores"]) for row in results["rows"]} == {
        ("clustering", "model"),
        ("held-out", "model"),
    }
    assert "Failed: clustering" in (tmp_path / "report.html").read_text("utf-8")


def test_results_are_not_put_where_ray_would_delete_them(world, tmp_path):
    with pytest.raises(VicoError, match="which Ray deletes"):
        evaluate([world.model], tmp_path / "working_dir_files/_ray_pkg_0/out")
