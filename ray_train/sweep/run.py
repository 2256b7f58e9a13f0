"""`vico sweep` from end to end: check, train and score, choose, write."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import joblib
import msgspec

from ray_train.cluster.capacity import Layout, lay_out, lay_out_on_cluster
from ray_train.plan import make_plan
from ray_train.settings import Resources
from ray_train.sweep.definition import Definition, read_definition
from ray_train.sweep.leaderboard import Standing, rank
from ray_train.sweep.leaderboard.report import render_report
from ray_train.sweep.records import Trial, digest, label, read_trials
from ray_train.sweep.scoring import rescore_on_shared_pairs, score_parts
from ray_train.sweep.scoring.suite import FETCH, load_suite
from ray_train.sweep.search import Search
from ray_train.sweep.settings import SweepSettings
from ray_train.sweep.trial import Job
from vico._runtime import ray_cluster
from vico._runtime.devices import usable_gpus
from vico.errors import VicoError
from vico.formats.counts_files import CountsManifest
from vico.formats.manifest import is_finished, read_manifest
from vico.formats.model_files import ModelManifest
from vico.io import outputs, storage
from vico.io.storage import Uri
from vico.model import Model
from vico_eval.settings import BenchmarkSettings

log = logging.getLogger("vico")

IDENTITY, LEADERBOARD, REPORT, BEST = "sweep.json", "leaderboard.json", "report.html", "best"
PROCESS_BYTES, BYTES_PER_ENTRY = 1 << 30, 80  # about what a trial needs


def sweep(
    source: Uri | Mapping[str, Any],
    out: str,
    settings: SweepSettings,
    resources: Resources,
    benchmarks: BenchmarkSettings,
    *,
    overwrite: bool = False,
    verbose: bool = False,
) -> list[Standing]:
    definition = _checked(read_definition(source, settings.counts))
    ray_cluster.require_lasting(out)
    starts = [definition.settings_at(point).warm_start for point in definition.corners()]
    written = [storage.join(out, name) for name in (IDENTITY, LEADERBOARD, REPORT, BEST)]
    outputs.require_apart(written, [*starts, benchmarks.labels, benchmarks.with_text])
    outputs.require_writable(out)
    job = Job(definition, load_suite(definition, benchmarks), storage.absolute(out))
    protocol = digest(job.suite.fingerprint, definition.seeds, definition.asha)
    _claim(job, protocol, overwrite)

    search = Search(definition, protocol, read_trials(job.out, protocol))
    if done := search.total - search.remaining:
        log.info(f"{done} of {search.total} trials are done already.")
    try:
        if search.remaining:
            _run(job, search, settings, resources, verbose)
    except BaseException as error:
        stop: BaseException | None = error  # Tune may wrap Ctrl-C or SIGTERM in its own error.
        while stop and not isinstance(stop, KeyboardInterrupt | SystemExit):
            stop = stop.__context__
        if stop is None:
            raise
        log.warning(f"Stopped with {search.remaining} trial(s) to go. The same command resumes.")
        raise stop from None
    if search.remaining:  # Tune returns as usual when it is told to stop.
        raise VicoError(f"{search.remaining} trial(s) did not run. The same command resumes.")

    trials = list(search.trials.values())
    if job.suite.compares_hidden_pairs_last:
        rescore_on_shared_pairs(trials, job.out)
    records = rank(trials, definition, job.out)
    if records[0].rank or not is_finished(storage.join(job.out, BEST)):
        _write(job, records, _claim(job, protocol, overwrite))  # Another may have ended since.
    if records[0].rank is None:
        has_models = any(record.status == "finished" for record in records)
        raise VicoError(
            "The trials hid no pairs in common to be compared on. Run the same command with "
            f"--labels and --overwrite, or after: {FETCH}"
            if has_models
            else f"No trial finished. {' '.join(records[0].errors[:1])}"
        )
    return records


def _checked(definition: Definition) -> Definition:
    counts = read_manifest(definition.counts, CountsManifest).uri
    for point in definition.corners():
        try:
            make_plan(counts, definition.settings_at(point))
        except VicoError as error:
            raise VicoError(f"With {label(point)}: {error}") from error

    def absolute(value: Any) -> Any:
        return (
            list(map(absolute, value)) if isinstance(value, list) else storage.absolute(str(value))
        )

    # Trials have another working folder.
    fixed, *spaces = (
        {key: absolute(value) if key == "warm_start" else value for key, value in table.items()}
        for table in (definition.fixed, *definition.spaces)
    )
    return replace(definition, counts=counts, fixed=fixed, spaces=spaces)


def _claim(job: Job, protocol: str, overwrite: bool) -> bytes:
    """The same sweep may run again, to do what is missing. Another one needs `overwrite`."""
    fingerprint = digest(protocol, read_manifest(job.definition.counts, CountsManifest).data)
    identity = _as_json(asdict(job.definition) | {"fingerprint": fingerprint})
    present = set(storage.list_names(job.out))
    is_same = (
        IDENTITY in present and storage.read_bytes(storage.join(job.out, IDENTITY)) == identity
    )
    results = sorted(present & {IDENTITY, LEADERBOARD, REPORT, BEST})
    if results and not (is_same or overwrite):
        raise VicoError(
            f"{job.out} already holds a {results[0]} from other settings, counts, benchmarks or "
            "ViCo version. Choose another --out, or add --overwrite, which reuses the trials "
            "that still apply."
        )
    return identity


def _run(
    job: Job, search: Search, settings: SweepSettings, resources: Resources, verbose: bool
) -> None:
    def announce(trial: Trial) -> None:
        is_scored = trial.validation_score is not None and not job.suite.compares_hidden_pairs_last
        score = f", validation {trial.validation_score:.4f}" if is_scored else ""
        count = f"[{search.total - search.remaining}/{search.total}]"
        log.info(". ".join([f"{count} {label(trial.point)}: {trial.status}{score}", *trial.errors]))

    read_manifest(job.definition.counts, CountsManifest).verify()  # Or every trial fails by itself.
    address = ray_cluster.cluster_address(resources.ray_address)
    with ray_cluster.ray_session(address, joblib.cpu_count(), verbose):
        capacity = ray_cluster.cluster_capacity() if address else _this_machine(resources)
        runs = min(search.remaining, settings.at_once or _runs_in_memory(job, resources, capacity))
        place = lay_out_on_cluster if address else lay_out
        layout = place(resources, capacity, runs, settings.trials_per_gpu)
        log.info(f"Running {search.remaining} trial(s), {_described(layout)}.")
        from ray_train.sweep.tuning import run_trials

        run_trials(job, search, layout, announce)


def _this_machine(resources: Resources) -> ray_cluster.Capacity:
    nodes = ray_cluster.live_nodes()
    if any(node.gpus for node in nodes) and not usable_gpus(resources.device, needs_triton=True):
        nodes = [node._replace(gpus=0) for node in nodes]
    return ray_cluster.Capacity(nodes, "this machine")


def _runs_in_memory(job: Job, resources: Resources, capacity: ray_cluster.Capacity) -> int:
    types = read_manifest(job.definition.counts, CountsManifest).statistics["types"].values()
    entries = sum(sizes["entries"] for sizes in types)
    needed = resources.workers * PROCESS_BYTES + BYTES_PER_ENTRY * entries
    return max(1, sum(node.memory_bytes or node.cpus * needed for node in capacity.nodes) // needed)


def _described(layout: Layout) -> str:
    workers = f"{layout.workers} workers of " * (layout.workers > 1)
    gpus = f" and {layout.gpus:.2g} GPU" * bool(layout.gpus)
    return f"{layout.runs} at a time, each on {workers}{layout.threads} CPU(s){gpus}"


def _write(job: Job, records: Sequence[Standing], identity: bytes) -> None:
    storage.write_bytes(storage.join(job.out, IDENTITY), identity)
    if records[0].rank:
        _copy_model(records[0].models[0], storage.join(job.out, BEST))
    text, parts = job.suite.text_alone, job.suite.parts
    text_scores = [] if text is None else score_parts(text, parts, job.out).scores
    report = render_report(records, job.definition, job.suite.text_name, text_scores)
    with outputs.written_together(job.out, overwrite=True) as drafts:
        (drafts / REPORT).write_bytes(report.encode())
        (drafts / LEADERBOARD).write_bytes(_as_json(records))


def _copy_model(source: str, target: str) -> None:
    model = read_manifest(source, ModelManifest)
    if (
        is_finished(target)
        and read_manifest(target, ModelManifest).statistics.get("copy_of") == model.data
    ):
        return
    Model(model).save(target, overwrite=True)


def _as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
