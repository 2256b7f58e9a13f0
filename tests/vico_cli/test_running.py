import json
import subprocess
import sys

import pytest

import vico


@pytest.fixture(scope="module")
def sample_run(tmp_path_factory, vico_command):
    out = tmp_path_factory.mktemp("run")
    return out, vico_command("run", "--out", out)


def scores(out, metric):
    rows = json.loads((out / "results.json").read_text())["rows"]
    return {
        row["subset"]: row["scores"]["model"]["value"] for row in rows if row["metric"] == metric
    }


def test_the_sample_runs_offline_and_says_what_it_is(sample_run):
    out, result = sample_run
    assert "built-in sample" in result.stdout
    assert "vico run --paper" in result.stdout
    assert "vico fetch" not in result.stderr
    assert result.stdout.index("Good: ") < result.stdout.index("Neighbours")
    assert "WARN" not in result.stderr
    assert (out / "report.html").exists()
    assert scores(out, "V-measure")["fine"] > 0.7
    assert "puppy" in dict(vico.load(out / "model").most_similar("dog", topn=5))


def test_a_second_run_reuses_stages_and_replaces_none_unasked(sample_run, vico_command):
    out, _ = sample_run
    counts, model = ((out / stage / "manifest.json").read_text() for stage in ("counts", "model"))
    assert vico_command("run", "--out", out).stderr.count("Reusing") == 2
    assert "--overwrite" in vico_command("run", "--out", out, "--dim", "20", succeeds=False).stderr
    assert (out / "model/manifest.json").read_text() == model
    vico_command("run", "--out", out, "--dim", "20", "--overwrite")
    assert (out / "counts/manifest.json").read_text() == counts
    assert vico.load(out / "model").dim == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--no-wordnet"], "Name what to count"),
        (["--annotations", "missing.csv", "--no-wordnet"], "missing.csv"),
        (["--labels", "missing.tsv"], "missing.tsv"),
        (["--types", "contxt"], "contxt"),
        (["--warm-start", "missing"], "missing"),
        (["--workers", "999", "--device", "cpu"], "999"),
        (["--annotations", ".", "--no-wordnet"], "is inside"),
    ],
)
def test_a_mistake_stops_the_run_before_counting(tmp_path, vico_command, arguments, message):
    result = vico_command("run", "--out", "out", *arguments, succeeds=False, cwd=tmp_path)
    assert message in result.stderr
    assert not (tmp_path / "out/counts/manifest.json").exists()


def test_results_of_something_else_are_not_replaced(tmp_path, vico_command):
    (tmp_path / "results.csv").write_text("precious")
    assert "--overwrite" in vico_command("run", "--out", tmp_path, succeeds=False).stderr
    assert (tmp_path / "results.csv").read_text() == "precious"


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("vico_cli.__main__", "numpy"),
        ("vico.text.joined", "scipy"),
        ("vico.formats.loading, vico.counts", "torch ray pyspark boto3 numba"),
        ("ray_train.fitting.fit, ray_train.kernels.cpu", "ray pyspark boto3"),
    ],
)
def test_imports_stay_light(modules, unwanted):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(unwanted.split()) & set(loaded)
