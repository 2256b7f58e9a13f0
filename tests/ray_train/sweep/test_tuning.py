"""`vico sweep` on its own embedded Ray."""

import json
import os
import re
import subprocess
import sys
from signal import SIGINT, SIGTERM
from subprocess import PIPE

import joblib
import psutil
import pytest

import vico


def models_in(out):
    return {path: path.read_bytes() for path in out.glob("trials/*/*/manifest.json")}


def test_an_interrupted_sweep_exits_non_zero_and_resumes(counts, tmp_path, vico_command):
    rates = [0.1, 1e12, 0.0, 0.05, 1e-6, 1e-5, 0.2, 1e-4]
    text = f'counts = "{counts}"\nasha = true\n[train]\nheld_out = 0.2\n[grid]\n'
    (tmp_path / "sweep.toml").write_text(f"{text}learning_rate = {rates}")
    out, home = tmp_path / "out", tmp_path / "home"
    home.mkdir()
    arguments = [
        "sweep",
        tmp_path / "sweep.toml",
        "--out",
        out,
        "--device",
        "cpu",
        "--at-once",
        "1",
    ]
    options = {"env": os.environ | {"HOME": str(home)}}

    command = [sys.executable, "-m", "vico_cli", *arguments]
    for after, stop, send in [("[1/8]", SIGTERM, os.kill), ("[4/8]", SIGINT, os.killpg)]:
        with subprocess.Popen(command, stderr=PIPE, text=True, process_group=0, **options) as sweep:
            assert any(line.startswith(after) for line in sweep.stderr)
            children = psutil.Process(sweep.pid).children(recursive=True)
            send(sweep.pid, stop)
            messages = sweep.communicate(timeout=60)[1]
        assert "Traceback" not in messages
        assert re.search(r"Stopped with \d trial\(s\) to go. The same command resumes", messages)
        assert sweep.returncode == 128 + stop
        assert not (out / "leaderboard.json").exists()
        left = psutil.wait_procs(children, timeout=5)[1]
        assert [one for one in left if one.status() != psutil.STATUS_ZOMBIE] == []

    finished = models_in(out)
    result = vico_command(*arguments, **options)
    assert "of 8 trials are done already" in result.stderr
    assert len(finished) >= 4 and finished.items() <= models_in(out).items()
    assert not list(home.iterdir())

    records = json.loads((out / "leaderboard.json").read_text())
    by_rate = {record["swept"]["learning_rate"]: record for record in records}
    assert sorted(by_rate) == sorted(rates)
    assert records[0]["status"] == "finished" and records[0]["swept"]["learning_rate"] >= 0.05
    assert records[-1] is by_rate[1e12] and "finite" in records[-1]["errors"][0]
    assert "Failed: learning_rate=1e+12" in result.stdout
    assert [by_rate[rate]["status"] for rate in (0.0, 1e-6, 1e-5)] == ["stopped"] * 3


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_trials_whose_workers_take_every_cpu_do_not_hang(counts, tmp_path, vico_command):
    (tmp_path / "sweep.toml").write_text(f'counts = "{counts}"\n[grid]\nsteps = [20]')
    arguments = ["sweep", tmp_path / "sweep.toml", "--out", tmp_path, "--workers", "2"]
    vico_command(*arguments, "--device", "cpu", env=os.environ | {"LOKY_MAX_CPU_COUNT": "2"})
    assert len(vico.load(tmp_path / "best").manifest.statistics["pairs_per_worker"]) == 2


def test_a_misspelt_key_is_refused_before_anything_starts(counts, tmp_path, vico_command):
    (tmp_path / "sweep.toml").write_text(f'counts = "{counts}"\n[grid]\ndims = [5, 6]')
    arguments = ["sweep", tmp_path / "sweep.toml", "--out", tmp_path / "out"]
    assert "Did you mean dim?" in vico_command(*arguments, succeeds=False).stderr
    assert not (tmp_path / "out").exists()
