import gc
import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import jedi
import numpy as np
import pytest
import typer

import vico
from vico import VicoError
from vico_cli.__main__ import app

QUICK = {"no_wordnet": True, "dim": 8, "steps": 20, "threads": 1}
CATEGORIES = "word,category\nfork,a\nplate,a\ncup,a\ndog,b\nleash,b\nball,b\n"


def test_fit_on_a_frame_gives_the_commands_model_beside_a_users_eval_py(
    frame, table, tmp_path, vico_command
):
    (tmp_path / "eval.py").write_text("raise SystemExit('not ViCo')")
    flags = ["--no-wordnet", "--dim", 8, "--steps", 20, "--threads", 1, "--type-dim", "context=4"]
    vico_command("run", "--annotations", table, *flags, cwd=tmp_path)
    theirs = vico.load(tmp_path / "out/run/model")
    ours = vico.fit(frame, **QUICK, type_dim={"context": np.int64(4)})
    assert ours.words == theirs.words
    assert np.array_equal(ours.vectors, theirs.vectors)
    assert ours.most_similar("fork")[0][0] in ("plate", "cup", "spoon")


@pytest.mark.parametrize(
    ("call", "command"),
    [("count",) * 2, ("train",) * 2, ("evaluate", "eval"), ("sweep",) * 2, ("run",) * 2],
)
def test_every_flag_is_a_typed_keyword(call, command):
    parameters = inspect.signature(getattr(vico, call)).parameters
    options = typer.main.get_command(app).commands[command].params
    assert {option.name for option in options} - {"file"} <= parameters.keys()
    assert all(one.annotation is not one.empty for one in parameters.values())


def test_a_notebook_completes_keywords_and_a_misspelt_one_is_named():
    completions = jedi.Interpreter("fit([], no_w", [{"fit": vico.fit}]).complete()
    assert [one.name for one in completions] == ["no_wordnet="]
    with pytest.raises(TypeError, match=r"vico\.fit.*'dims'"):
        vico.fit([], dims=3)


def test_temporary_results_last_as_long_as_their_objects_and_can_be_saved(frame, tmp_path):
    model = vico.train(vico.count(frame, no_wordnet=True), dim=8, steps=20)
    folders = [Path(model.manifest.uri), Path(model.counts.manifest.uri)]
    gc.collect()
    assert vico.explain(model, "fork", "cup").partner_counts == "observed"
    assert vico.fit(frame, **QUICK, warm_start=model).words == model.words
    model.counts.save(tmp_path / "counts")
    copy = pickle.loads(pickle.dumps(model))
    del model
    gc.collect()
    assert not any(folder.exists() for folder in folders)

    assert copy.counts.matrix("context").sum() == 40 * 9
    copy.save(tmp_path / "model")
    saved = vico.load(tmp_path / "model")
    assert np.array_equal(saved.vectors, copy.vectors)
    assert saved.counts.matrix("context").sum() == 40 * 9
    with pytest.raises(VicoError, match="already holds"):
        copy.save(tmp_path / "model")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_program_may_still_fork_and_choose_how_processes_start():
    program = """if True:
        import multiprocessing, os, vico
        counts = vico.fit([["cup", "fork"], ["cup"]], no_wordnet=True, dim=4, steps=5).counts
        multiprocessing.set_start_method("spawn")
        if not os.fork():
            del counts
            os._exit(0)
        os.wait()
        assert counts.words == ["cup", "fork"]
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_evaluate_takes_objects_and_writes_nothing(frame, tmp_path, monkeypatch):
    (tmp_path / "categories.csv").write_text(CATEGORIES)
    monkeypatch.chdir(tmp_path)
    model = vico.fit(frame, **QUICK)
    text = vico.Vectors(model.words, np.eye(len(model)))
    results = vico.evaluate(
        {"ours": model}, with_text=text, task="clustering", labels=Path("categories.csv")
    )
    scores = results.rows[0].scores
    assert scores["ours"].value > scores["text"].value
    assert os.listdir() == ["categories.csv"]


def test_sweep_takes_a_dict_and_counts(frame):
    grid = {"train": {"steps": 20}, "grid": {"dim": [4, 8]}}
    leaderboard = vico.sweep(grid, counts=vico.count(frame, no_wordnet=True))
    assert [standing.rank for standing in leaderboard.standings] == [1, 2]
    assert leaderboard.best.dim == leaderboard.standings[0].swept["dim"]
    assert "dim=4" in repr(leaderboard)


def test_a_type_checker_knows_the_keywords(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import pathlib, vico\n"
        "vico.fit([['a']], separator=',', out=pathlib.Path(), type_dim={'context': 2}).save('m')\n"
        "vico.fit([['a']], dim='32')\n"
    )
    command = [sys.executable, "-m", "mypy", script]
    found = subprocess.run(command, cwd=Path(vico.__file__).parents[1], capture_output=True)
    assert [b'"dim"' in line for line in found.stdout.splitlines() if b"error:" in line] == [True]
