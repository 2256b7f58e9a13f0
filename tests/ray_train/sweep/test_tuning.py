"""`vico sweep` on its own embedded Ray."""

import json
import os
import re
from signal import SIGINT, SIGTERM

import joblib
import psutil
import pytest

import vico
from tests.workers import Job, has_ended, wait_until
from vico.io import storage


def test_an_interrupted_sweep_exits_non_zero_and_resumes(counts, front, tmp_path):
    rates = [0.1, 1e12, 0.0, 0.05, 1e-6, 1e-5]
    text = f'counts = "{counts}"\nasha = true\n[train]\nheld_out = 0.2\n[grid]\n'
    (tmp_path / "sweep.toml").write_text(f"{text}learning_rate = {rates}")
    (home := tmp_path / "home").mkdir()
    out, log = front.folder, tmp_path / "log"
    arguments = ["sweep", tmp_path / "sweep.toml", "--out", out, "--device", "cpu", "--at-once", 1]

    for stop, send in [(SIGTERM, os.kill), (SIGINT, os.killpg)]:
        training = front.hold(r"PUT \S+/_attempt", skipped=3)  # as its fourth model starts
        with Job.of_vico(arguments, log, HOME=home) as sweep:
            sweep.run_to(training)
            children = psutil.Process(sweep.process.pid).children(recursive=True)
            send(sweep.process.pid, stop)
            messages = sweep.finish(status=128 + stop)
        assert re.search(r"Stopped with \d trial\(s\) to go. The same command resumes", messages)
        assert not storage.exists(f"{out}/leaderboard.json")
        wait_until(lambda children=children: all(map(has_ended, children)))
        front.reset()

    with Job.of_vico(arguments, log, HOME=home) as sweep:
        assert "of 6 trials are done already" in sweep.finish()
    commits = [line for line in front.lines if re.search(r"PUT \S+/manifest.json", line)]
    assert len(commits) == len(set(commits)) > 6, "No model is trained twice."
    assert not list(home.iterdir())

    records = json.loads(storage.read_bytes(f"{out}/leaderboard.json"))
    by_rate = {record["swept"]["learning_rate"]: record for record in records}
    assert sorted(by_rate) == sorted(rates)
    assert records[0]["status"] == "finished" and records[0]["swept"]["learning_rate"] >= 0.05
    assert records[-1] is by_rate[1e12] and "finite" in records[-1]["errors"][0]
    assert "Failed: learning_rate=1e+12" in sweep.output
    assert [by_rate[rate]["status"] for rate in (0.0, 1e-6, 1e-5)] == ["stopped"] * 3


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_trials_whose_workers_take_every_cpu_do_not_hang(counts, tmp_path, vico_command):
    (tmp_path / "sweep.toml").write_text(f'counts = "{counts}"\n[grid]\nsteps = [20]')
    arguments = ["sweep", tmp_path / "sweep.toml", "--out", tmp_path, "--workers", "2"]
    vico_command(*arguments, "--device", "cpu", env=os.environ | {"LOKY_MAX_CPU_COUNT": "2"})
    assert len(vico.load(tmp_path / "best").manifest.statistics["pairs_per_worker"]) == 2


def test_a_misspelt_key_is_refused_before_anything_starts(counts, tmp_path):
    (tmp_path / "sweep.toml").write_text(f'counts = "{counts}"\n[grid]\ndims = [5, 6]')
    with pytest.raises(vico.VicoError, match=r"Did you mean dim\?"):
        vico.sweep(tmp_path / "sweep.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
