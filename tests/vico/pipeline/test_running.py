"""Nothing of the user's is lost, and nothing stale is reused."""

import os
import pickle
import signal

import pytest

import vico
from vico import VicoError
from vico.formats.exporting import checked_format
from vico.formats.vector_files import AUTHORS_MATRIX
from vico.io.storage import replace_bytes

QUICK = {"no_wordnet": True, "dim": 8, "steps": 20}


def snapshot(folder):
    files = (path for path in folder.rglob("*") if "cells" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file() and path.name[0] != "."}


def edit_in_place(path, old, new):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("given", ["results.csv", "*.csv", "../link/results.csv"])
def test_a_run_never_replaces_its_annotations(table, tmp_path, given):
    (mine := tmp_path / "mine").mkdir()
    (tmp_path / "link").symlink_to(mine)
    content = table.rename(mine / "results.csv").read_text()
    with pytest.raises(VicoError, match="would replace the input"):
        vico.run(mine / given, mine, overwrite=True, **QUICK)
    assert (mine / "results.csv").read_text() == content


@pytest.mark.parametrize("given", ["link", "mi*"])
def test_nor_those_in_a_folder_that_a_link_or_a_glob_names(table, tmp_path, given):
    (mine := tmp_path / "mine").mkdir()
    (tmp_path / "link").symlink_to(mine)
    content = table.rename(mine / "results.csv").read_text()
    with pytest.raises(VicoError, match="is inside"):
        vico.run(tmp_path / given, mine, overwrite=True, **QUICK)
    assert (mine / "results.csv").read_text() == content


def test_an_export_never_replaces_a_file_that_it_reads_in_its_folder(tmp_path, vico_command):
    vico.export(vico.Vectors(["a", "b"], [[1, 0], [0, 1]]), tmp_path, "authors")
    before, source = snapshot(tmp_path), tmp_path / AUTHORS_MATRIX
    flags = "--format", "authors", "--out", tmp_path, "--overwrite"
    assert (
        "would replace the input" in vico_command("export", source, *flags, succeeds=False).stderr
    )
    assert snapshot(tmp_path) == before


def test_spent_annotations_are_not_taken_for_a_wish_to_run_the_sample():
    with pytest.raises(VicoError, match="are empty"):
        vico.run(iter([]), **QUICK)


def test_no_other_command_replaces_an_input(table, tmp_path, vico_command):
    model = vico.fit(table, tmp_path / "run", **QUICK)
    vico.export(model, text := tmp_path / "text.txt")
    before = snapshot(tmp_path)
    with pytest.raises(VicoError, match="would replace the input"):
        vico.fit(table, tmp_path / "run", warm_start=model, overwrite=True, **QUICK)
    with pytest.raises(VicoError, match="would replace the input"):
        vico.train(model.counts, model, warm_start=model, overwrite=True, dim=8)
    with pytest.raises(VicoError, match="would replace the input"):
        checked_format(
            model.manifest.file("words.parquet"), None, overwrite=True, inputs=[model.manifest.uri]
        )
    for inputs in ([text], [model.manifest.uri, "--with-text", text]):
        refused = vico_command("export", *inputs, "--out", text, "--overwrite", succeeds=False)
        assert "would replace the input" in refused.stderr
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("stage", ["plan", "training", "report"])
def test_a_failed_overwrite_changes_nothing(table, tmp_path, stage, monkeypatch):
    earlier = vico.fit(table, **QUICK)
    vico.run(table, out := tmp_path / "run", **QUICK)
    before = snapshot(out)
    edit_in_place(table, b"fork", b"wasp")
    faults = {"plan": {"warm_start": earlier, "dim": 9}, "training": {"learning_rate": 1e18}}

    def refuse(*_, **__):
        raise VicoError("The disk is full.")

    monkeypatch.setattr("vico.io.outputs.written_together", refuse)
    with pytest.raises(VicoError, match={"plan": "dim", "training": "loss"}.get(stage, "full")):
        vico.run(table, out, overwrite=True, **QUICK | faults.get(stage, {}))
    assert snapshot(out) == before


def test_an_overwrite_that_fails_after_training_resumes(table, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    vico.run(table, out := tmp_path / "run", **QUICK)
    edit_in_place(table, b"fork", b"wasp")
    with monkeypatch.context() as patched:
        patched.setattr("ray_train.fitting.checkpoints.Checkpoints.is_due", lambda *_: True)
        patched.setattr("vico_eval.evaluation.score", interrupt)
        with pytest.raises(KeyboardInterrupt):
            vico.run(table, out, overwrite=True, **QUICK)
    assert len(list(out.glob("model/checkpoints/*/state.json"))) == 1
    assert "wasp" in vico.run(table, out, overwrite=True, **QUICK).model.words
    assert not (out / "model/checkpoints").exists()  # Those of another run would stay.


def test_ctrl_c_between_two_swaps_waits_for_the_rest(table, tmp_path, monkeypatch):
    def interrupted(*arguments):
        replace_bytes(*arguments)
        if arguments[0].endswith("model/manifest.json"):
            signal.raise_signal(signal.SIGINT)

    vico.run(table, out := tmp_path / "run", **QUICK)
    edit_in_place(table, b"fork", b"wasp")
    monkeypatch.setattr("vico.io.storage.replace_bytes", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    with pytest.raises(KeyboardInterrupt):
        vico.run(table, out, overwrite=True, **QUICK)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert "wasp" in vico.load(out / "model").counts.words
    assert "wasp" in (out / "report.html").read_text()


def test_a_new_model_never_lies_beside_the_old_ones_join(table, tmp_path):
    model = vico.fit(table, out := tmp_path / "run", **QUICK)
    vico.export(model, text := tmp_path / "text.txt")
    vico.join(text, model).save(out / "joined")
    vico.run(table, out, overwrite=True, **QUICK)  # which reuses the model
    before = snapshot(out)
    with pytest.raises(VicoError, match="would stay joined"):
        vico.run(table, out, overwrite=True, seed=1, **QUICK)
    assert snapshot(out) == before
    model, _ = vico.run(table, out, overwrite=True, seed=1, with_text=text, **QUICK)
    assert (vico.load(out / "joined").visual.vectors == model.vectors).all()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_edit_that_keeps_size_and_time_is_recounted(frame, table, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("spark_jobs.listing.fingerprints.TAIL_BYTES", 8)
    frame.to_parquet(table.with_suffix(".parquet"), compression=None)
    vico.fit(path := table.with_suffix(suffix), tmp_path / "run", **QUICK)
    edit_in_place(path, b"fork", b"fowl")
    assert "fowl" in vico.fit(path, tmp_path / "run", overwrite=True, **QUICK).words


@pytest.mark.parametrize("module", ["spark_jobs.inputs", "ray_train.plan"])
def test_a_result_of_another_method_is_not_reused(table, tmp_path, module, monkeypatch):
    first = vico.fit(table, tmp_path / "run", **QUICK)
    assert vico.fit(table, tmp_path / "run", **QUICK).manifest == first.manifest
    monkeypatch.setattr(f"{module}.METHOD_VERSION", -1)
    with pytest.raises(VicoError, match="another version"):
        vico.fit(table, tmp_path / "run", **QUICK)
    assert vico.fit(table, tmp_path / "run", overwrite=True, **QUICK).manifest != first.manifest


def test_explain_prints_no_control_characters(table, tmp_path, vico_command):
    edit_in_place(table, b"fork", b"f\x1b[2J")
    model = vico.fit(table, **QUICK)
    assert "\x1b" not in vico_command("explain", model.manifest.uri, "f\x1b[2J", "cup").stdout


def test_a_repeated_run_draws_the_report_only_if_it_is_gone(table, tmp_path):
    first = vico.run(table, out := tmp_path / "run", **QUICK).results
    (report := out / "report.html").write_text("kept")
    assert vico.run(table, out, **QUICK).results == first
    assert report.read_text() == "kept"
    report.unlink()
    vico.run(table, out, **QUICK)
    assert "<html" in report.read_text()


def test_a_model_can_be_pickled_after_its_folder_is_overwritten(table, tmp_path):
    model = vico.fit(table, tmp_path / "run", **QUICK)
    edit_in_place(table, b"fork", b"wasp")
    vico.fit(table, tmp_path / "run", overwrite=True, **QUICK)
    assert pickle.loads(pickle.dumps(model)).words == model.words
