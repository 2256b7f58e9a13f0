"""The manual's Ray jobs across three hosts that share only the bucket, and lose one another."""

import itertools
import json
import re
import shutil
from contextlib import closing

import numpy as np
import pytest
import safetensors.numpy

import vico
from tests.infra.cluster import SUBMIT, RayCluster
from tests.infra.commands import EVAL, NO_ROOM, RUNS, SHORT_WAIT, SWEEP, TRAIN, into, keys
from tests.tiny_images import write_backbone
from tests.tiny_scenes import write_scenes
from tests.workers import CHECKPOINT, make_a_checkpoint_due
from vico.io import storage

SHORT_TRAINING = f"{TRAIN} --steps 40"


@pytest.fixture(scope="module")
def ray_cluster(counts, s3_server, tmp_path_factory):
    with closing(RayCluster(s3_server.url, tmp_path_factory.mktemp("logs"))) as cluster:
        cluster.start_head()
        yield cluster


@pytest.fixture
def ray(ray_cluster):
    yield ray_cluster
    ray_cluster.end_jobs()
    ray_cluster.front.reset()


@pytest.fixture(scope="module")
def undisturbed(ray_cluster):
    ray_cluster.resize(2)
    for command in into("model", SHORT_TRAINING), into("sweep", SWEEP):
        ray_cluster.start(command).finish()


def read_json(path):
    return json.loads(storage.read_bytes(f"{RUNS}/{path}"))


def keep_a_worker_from_the_bucket_at_first(cluster):
    """For all the tries that a process gives to a server that it has never reached."""
    tries = itertools.count(1)

    def behave(exchange):
        if re.search(f"{cluster.by_a_worker} HEAD /vico$", exchange.line) and next(tries) <= 6:
            exchange.hang_up()

    cluster.front.behaviour = behave


def test_the_documented_jobs_end_in_reports_in_the_bucket(ray, undisturbed):
    assert len(vico.load(f"{RUNS}/model").manifest.statistics["pairs_per_worker"]) == 2
    assert not keys("model", "checkpoints")
    records = read_json("sweep/leaderboard.json")
    assert [record["rank"] for record in records] == [1, 2, 3, 4]
    winner = vico.load(records[0]["models"][0])
    assert np.array_equal(vico.load(f"{RUNS}/sweep/best").vectors, winner.vectors)
    assert b"Leaderboard" in storage.read_bytes(f"{RUNS}/sweep/report.html")

    ray.resize(2)
    ray.start(into("scores", EVAL)).finish()
    assert b"V-measure" in storage.read_bytes(f"{RUNS}/scores/report.html")
    models, labels = [f"{RUNS}/model", f"{RUNS}/sweep/best"], "s3://vico/data/sample/categories.tsv"
    here = vico.evaluate(models, labels=labels, task="clustering").rows[0].scores
    there = read_json("scores/results.json")["rows"][0]["scores"]
    assert [one["value"] for one in there.values()] == pytest.approx(
        [one.value for one in here.values()]
    )


def test_one_ranks_error_stops_all_without_another_try(ray):
    ray.resize(2)
    denied = next(iter(ray.workers))

    def deny(exchange):
        if exchange.client_address[0] == denied:
            exchange.refuse(403, "AccessDenied")

    ray.front.behaviour = deny
    output = ray.join(into("denied", SHORT_TRAINING)).finish(status=1)
    assert "access was denied" in output and "Training failed" not in output


def test_training_ends_without_a_host_and_then_outlives_a_loss_and_a_cut(ray, undisturbed):
    command, ray.front.behaviour = into("model-2", SHORT_TRAINING), make_a_checkpoint_due
    ray.resize(2)
    loss = ray.front.hold(CHECKPOINT)
    job = ray.join(command, **SHORT_WAIT)
    ray.lose(job.run_to(loss), silently=True)
    assert f"{NO_ROOM} room for 2 worker(s)" in job.finish(status=1)

    ray.resize(2)
    loss = ray.front.hold(CHECKPOINT)
    job = ray.join(command)
    ray.lose(job.run_to(loss))
    cut = ray.front.hold(CHECKPOINT)
    job.run_until_it_says("The cluster lacks room")
    ray.resize(2)
    ray.cut_off_for_a_while(job.run_to(cut), cut)
    assert "Resuming from the checkpoint at step 10" in job.finish()
    assert "A worker was lost and replaced. Resuming at step 20" in job.output
    assert np.array_equal(vico.load(f"{RUNS}/model-2").vectors, vico.load(f"{RUNS}/model").vectors)
    assert not keys("model-2", "checkpoints")


def test_a_sweep_ends_with_no_host_left_and_then_outlives_a_loss_and_a_cut(ray, undisturbed):
    command, starting = into("sweep-2", SWEEP), r"PUT \S+/trials/\S+/_attempt"
    ray.resize(1)
    keep_a_worker_from_the_bucket_at_first(ray)
    loss = ray.front.hold(starting, skipped=1)
    job = ray.join(command, **SHORT_WAIT)
    ray.lose(job.run_to(loss))
    assert f"{NO_ROOM} room for 1 worker(s)" in job.finish(status=1)

    ray.resize(2)
    loss = ray.front.hold(starting)
    job = ray.join(command)
    (survivor,) = ray.workers.keys() - {job.run_to(loss)}
    cut = ray.front.hold(f"^{survivor} {starting}")
    ray.lose(loss.client)
    ray.cut_off_for_a_while(job.run_to(cut), cut)
    assert "1 of 4 trials are done already" in job.finish()

    def outcome(sweep):
        records = read_json(f"{sweep}/leaderboard.json")
        best = vico.load(f"{RUNS}/{sweep}/best").vectors.tolist()
        return [(record["swept"], record["validation"]) for record in records], best

    assert outcome("sweep-2") == outcome("sweep")


def test_workers_share_image_features_and_an_evaluation_resumes(ray, tmp_path, monkeypatch):
    own = tmp_path / "own"
    write_scenes(own / "scenes", 60)
    write_backbone(own / "backbone")
    shutil.copytree(own, ray.head.file("/run/own"), dirs_exist_ok=True)
    settings = {"task": "referring", "image_size": 32, "epochs": 1, "seeds": 1}
    folders = {"coco": "scenes", "refcoco": "scenes", "backbone": "backbone"}
    command = f"{SUBMIT} python -m vico_cli eval /run/own/scenes/vectors.txt --no-controls"
    command = into("images", f"{command} --out OUT")
    for name, value in (
        settings | {key: f"/run/own/{one}" for key, one in folders.items()}
    ).items():
        command += f" --{name.replace('_', '-')} {value}"

    ray.resize(1)
    (worker,) = ray.workers.values()
    loss = ray.front.hold(rf"{ray.by_a_worker} GET \S+-grid/\w+\.safetensors ?$")
    job = ray.join(command, **SHORT_WAIT)
    job.run_to(loss)
    backbones = "/run/home/.cache/vico/backbones"
    assert worker.file(backbones).exists() and not ray.head.file(backbones).exists()
    ray.lose(worker.address)
    assert f"{NO_ROOM} room for 1 worker(s)" in job.finish(status=1)
    assert "Putting" in job.output

    ray.resize(1)
    keep_a_worker_from_the_bucket_at_first(ray)
    assert "Putting" not in ray.join(command).finish()
    results = read_json("images/results.json")
    assert results["rows"] and not results["failed"]

    monkeypatch.setenv("VICO_FEATURES", str(tmp_path / "features"))
    sources = {name: str(own / folder) for name, folder in folders.items()}
    vico.evaluate(own / "scenes/vectors.txt", no_controls=True, **settings, **sources)
    (here,), (there,) = tmp_path.glob("features/*/*.safetensors"), keys("images", r"safetensors$")
    tables = (safetensors.numpy.load(storage.read_bytes(uri))["features"] for uri in (here, there))
    np.testing.assert_allclose(*tables, atol=0.05)
