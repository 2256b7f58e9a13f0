"""`vico eval` from end to end: read, score, compare, write."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from itertools import chain
from urllib.parse import quote

from vico._runtime.progress import progress
from vico._runtime.ray_cluster import (
    cluster_address,
    cluster_capacity,
    ray_session,
    require_lasting,
    wait_for_room,
)
from vico._runtime.settings import Settings
from vico.errors import VicoError
from vico.io import outputs, storage
from vico.io.storage import Uri
from vico_eval.harness.cells import Runner, in_this_process, score_cells
from vico_eval.harness.comparison import Comparison
from vico_eval.harness.contenders import Contender, gather, load_models, name_sources
from vico_eval.report import Overlays, render_report, tables
from vico_eval.results import Entry, Failure, Omission, Results, Row
from vico_eval.settings import (
    IMAGE_TASKS,
    TASKS,
    WORD_TASKS,
    BenchmarkSettings,
    ImageTaskSettings,
    TaskSettings,
)
from vico_eval.task import Benchmark, Request, Skipped
from vico_eval.words.categories import read_labels

log = logging.getLogger("vico")

FILES = ("results.json", "results.csv", "results.md", "report.html")
PREDICTIONS = "predictions"
DEFAULT_TASKS, DEFAULT_IMAGES = TaskSettings(), ImageTaskSettings()


def evaluate(
    vectors: Sequence[str],
    out: Uri,
    benchmarks: BenchmarkSettings,
    tasks: TaskSettings = DEFAULT_TASKS,
    images: ImageTaskSettings = DEFAULT_IMAGES,
    *,
    overwrite: bool = False,
    ray_address: str | None = None,
    verbose: bool = False,
) -> Results:
    """Write `FILES`, predictions and finished cells into `out`, and touch nothing else there."""
    require_lasting(out)
    check_output(out, overwrite)
    contenders, comparisons, skipped = plan(vectors, benchmarks, tasks, images)
    for line in tables.explain(skipped):
        log.info(line)

    with _runner(cluster_address(ray_address), verbose) as runner:
        rows, failed, predictions, overlays = _run(comparisons, out, runner)
    entries = [
        Entry(one.name, one.kind, one.dim, one.uri)
        for one in contenders
        if one.kind != "control" or any(one.name in row.scores for row in rows)
    ]
    used = [benchmarks, tasks, *([images] if set(tasks.task) & set(IMAGE_TASKS) else [])]
    results = Results(entries, rows, skipped, failed, _recorded(*used))
    with progress("Drawing the report"):
        report = render_report(results, contenders, comparisons, overlays)
    _write(out, results, report, predictions, overwrite)
    if failed:
        raise VicoError(
            "\n".join(
                [
                    *map(str, failed),
                    f"The other scores are in {out}. With --overwrite, "
                    "the same command runs only what failed.",
                ]
            )
        )
    return results


def plan(
    vectors: Sequence[str],
    benchmarks: BenchmarkSettings,
    tasks: TaskSettings,
    images: ImageTaskSettings,
) -> tuple[list[Contender], list[Comparison], list[Omission]]:
    """Read all the inputs, and settle what will be scored on which items."""
    check_inputs(benchmarks, vectors)
    sources, text = name_sources(vectors, benchmarks.with_text)
    models = load_models(sources)

    found, skipped = find_benchmarks(
        tasks.task or WORD_TASKS, Request(benchmarks, tasks, images, list(models.values()))
    )
    _require(tasks.task, {task for task, _ in found}, skipped)

    words = _words_to_load([benchmark for _, benchmark in found])
    contenders = gather(sources, text, models, words, controls=not tasks.no_controls)
    comparisons = []
    for task, benchmark in found:
        comparison = Comparison.plan(task, benchmark, contenders, tasks.seeds)
        if need := comparison.benchmark.shortfall():
            covered = len(comparison.benchmark.items)
            reason = f"the vectors cover {covered:,} of {comparison.total:,} {benchmark.unit}"
            if covered == comparison.total:
                reason = f"it has too few {benchmark.unit}"
            reason += f", and it needs {need}" if covered else ""
            skipped.append(Omission(task, benchmark.name, reason, None))
        else:
            comparisons.append(comparison)
    _require(tasks.task, {comparison.task for comparison in comparisons}, skipped)
    if not comparisons and not models:
        raise VicoError(" ".join(["There is nothing to score.", *tables.explain(skipped)]))
    return contenders, comparisons, skipped


def find_benchmarks(
    tasks: Sequence[str], request: Request
) -> tuple[list[tuple[str, Benchmark]], list[Omission]]:
    found: list[tuple[str, Benchmark]] = []
    skipped: list[Omission] = []
    for task in dict.fromkeys(tasks):
        group = "images" if task in IMAGE_TASKS else "words"
        module = import_module(f"vico_eval.{group}.{task.replace('-', '_')}")
        for one in module.benchmarks(request):
            if isinstance(one, Skipped):
                skipped.append(Omission(task, *one))
            else:
                found.append((task, one))
    return found, skipped


def check_inputs(settings: BenchmarkSettings, vectors: Sequence[str] = ()) -> None:
    """Refuse a mistake in the settings at once, before the long work that precedes their use."""
    sources, text = name_sources(vectors, settings.with_text)
    if settings.data and not storage.exists(settings.data):
        raise VicoError(f"The data folder {settings.data} does not exist.")
    for source in filter(None, [*sources, text]):
        source.require_present("text vectors" if source is text else "vectors")
    if settings.labels:
        read_labels(settings.labels)


def check_output(out: Uri, overwrite: bool) -> None:
    if storage.file_info(out).is_file:
        raise VicoError(f"{out} is a file, and --out needs a folder.")
    if not overwrite and (present := sorted({*FILES, PREDICTIONS} & set(storage.list_names(out)))):
        raise VicoError(
            f"{out} already holds {present[0]}. Choose another --out, or add --overwrite."
        )
    outputs.require_writable(out)


def only_repeats(out: Uri, vectors: str, benchmarks: BenchmarkSettings) -> bool:
    """Whether the results in `out` are for these vectors alone, with these settings."""
    try:
        earlier = json.loads(storage.read_bytes(storage.join(out, "results.json")))
        given = [entry["uri"] for entry in earlier["vectors"] if entry["kind"] == "given"]
        same_vectors = list(map(storage.absolute, given)) == [storage.absolute(vectors)]
        settings = _recorded(benchmarks, DEFAULT_TASKS)
        return same_vectors and settings == {key: earlier["settings"][key] for key in settings}
    except (OSError, VicoError, ValueError, LookupError, TypeError):
        return False


def _recorded(*groups: Settings) -> dict[str, object]:
    settings = {key: value for group in groups for key, value in asdict(group).items()}
    return dict(json.loads(json.dumps(settings)))


def _require(named: Sequence[str], available: set[str], skipped: Sequence[Omission]) -> None:
    for task in named:
        if task not in available:
            reasons = tables.explain([one for one in skipped if one.task == task])
            raise VicoError(" ".join([f"The {task} task has nothing to score.", *reasons]))


def _words_to_load(benchmarks: Sequence[Benchmark]) -> set[str] | None:
    if any(benchmark.needs_all_words for benchmark in benchmarks):
        return None
    return {word for one in benchmarks if not one.needs_model for word in one.words()}


@contextmanager
def _runner(address: str | None, verbose: bool) -> Iterator[Runner]:
    if not address:
        yield in_this_process
        return
    with ray_session(address, 0, verbose):
        from vico_eval.harness.fan_out import AsRayTasks

        wait_for_room({"CPU": 1, "GPU": 0}, 1)
        yield AsRayTasks(has_gpus=cluster_capacity().gpus > 0)


def _run(
    comparisons: Sequence[Comparison], out: Uri, runner: Runner
) -> tuple[list[Row], list[Failure], dict[str, str], Overlays]:
    cells = [list(comparison.cells()) for comparison in comparisons]
    with progress("Scoring", sum(map(len, cells))) as show:
        outcomes = iter(score_cells(list(chain(*cells)), out, runner, show))
    rows: list[Row] = []
    failed: list[Failure] = []
    predictions: dict[str, str] = {}
    overlays: Overlays = defaultdict(dict)
    for comparison, its_cells in zip(comparisons, cells, strict=True):
        scores, errors = defaultdict(list), {}
        for cell, outcome in zip(its_cells, outcomes, strict=False):
            scores[cell.vectors].append(outcome.scores)
            for text in filter(None, (score.predictions for score in outcome.scores)):
                name = quote(cell.vectors, safe="+(),")
                predictions[f"{comparison.task}/{name}-seed{cell.seed}.json"] = text
            for shown in filter(None, (score.overlays for score in outcome.scores)):
                overlays[comparison.benchmark.name].setdefault(cell.vectors, shown)
            if outcome.error:
                errors[cell.vectors] = outcome.error
        rows += comparison.rows({name: scores[name] for name in scores if name not in errors})
        failed += (Failure(comparison.task, comparison.benchmark.name, *e) for e in errors.items())
        if references := comparison.benchmark.references():
            predictions[f"{comparison.task}/references.json"] = references
    return rows, failed, predictions, overlays


def _write(
    out: Uri, results: Results, report: str, predictions: dict[str, str], overwrite: bool
) -> None:
    as_json = json.dumps(asdict(results), indent=2, allow_nan=False)
    texts = as_json, tables.as_csv(results), tables.as_markdown(results), report
    files = dict(zip(FILES, texts, strict=True))
    files |= {f"{PREDICTIONS}/{path}": text for path, text in predictions.items()}
    with outputs.written_together(out, overwrite=overwrite) as drafts:
        for path, text in files.items():
            (drafts / path).parent.mkdir(parents=True, exist_ok=True)
            (drafts / path).write_bytes(text.encode())
    for task in set(TASKS).intersection(storage.list_names(storage.join(out, PREDICTIONS))):
        for name in storage.list_names(storage.join(out, PREDICTIONS, task)):
            path = f"{PREDICTIONS}/{task}/{name}"
            if path not in files and re.fullmatch(r"(.+-seed\d+|references)\.json", name):
                storage.remove_file(storage.join(out, path))  # an earlier run's
