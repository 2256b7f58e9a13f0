"""`vico eval` from end to end: read, score, compare, write."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib import import_module

from eval import tables
from eval.categories import read_labels
from eval.comparison import Comparison
from eval.contenders import Contender, gather, load_models, name_sources
from eval.report import render_report
from eval.results import Entry, Omission, Results, Row
from eval.settings import WORD_TASKS, BenchmarkSettings, TaskSettings, ZeroShotSettings
from eval.task import Benchmark, Request, Skipped
from vico import storage
from vico.errors import VicoError
from vico.progress import progress
from vico.storage import Uri

log = logging.getLogger("vico")

FILES = ("results.json", "results.csv", "results.md", "report.html")
PROBE = ".vico-eval-probe"
DEFAULT_TASKS, DEFAULT_ZERO_SHOT = TaskSettings(), ZeroShotSettings()


def evaluate(
    vectors: Sequence[str],
    out: Uri,
    benchmarks: BenchmarkSettings,
    tasks: TaskSettings = DEFAULT_TASKS,
    zero_shot: ZeroShotSettings = DEFAULT_ZERO_SHOT,
    *,
    overwrite: bool = False,
) -> Results:
    """Write `FILES` into `out`, and touch nothing else there."""
    _check_output(out, overwrite)
    contenders, comparisons, skipped = plan(vectors, benchmarks, tasks, zero_shot)
    for line in tables.explain(skipped):
        log.info(line)
    # An output that cannot be written should fail now, not after the scoring.
    storage.write_bytes(storage.join(out, PROBE, "empty"), b"")
    storage.remove_folder(storage.join(out, PROBE))

    entries = [Entry(one.name, one.kind, one.dim, one.uri) for one in contenders]
    results = Results(entries, list(_run(comparisons)), skipped)
    _check_output(out, overwrite)  # Another run may have finished meanwhile.
    _write(out, "results.json", json.dumps(asdict(results), indent=2, allow_nan=False))
    _write(out, "results.csv", tables.as_csv(results))
    _write(out, "results.md", tables.as_markdown(results))
    with progress("Drawing the report"):
        _write(out, "report.html", render_report(results, contenders, comparisons))
    return results


def plan(
    vectors: Sequence[str],
    benchmarks: BenchmarkSettings,
    tasks: TaskSettings,
    zero_shot: ZeroShotSettings,
) -> tuple[list[Contender], list[Comparison], list[Omission]]:
    """Read all the inputs, and settle what will be scored on which items."""
    check_inputs(benchmarks)
    sources, text = name_sources(vectors, benchmarks.with_text)
    models = load_models(sources)

    request = Request(benchmarks, tasks, zero_shot, list(models.values()))
    found: list[tuple[str, Benchmark]] = []
    skipped: list[Omission] = []
    for task in dict.fromkeys(tasks.task or WORD_TASKS):
        for one in import_module(f"eval.tasks.{task.replace('-', '_')}").benchmarks(request):
            if isinstance(one, Skipped):
                skipped.append(Omission(task, *one))
            else:
                found.append((task, one))
    _require(tasks.task, {task for task, _ in found}, skipped)

    words = _words_to_load([benchmark for _, benchmark in found])
    contenders = gather(sources, text, models, words, controls=not tasks.no_controls)
    comparisons = []
    for task, benchmark in found:
        comparison = Comparison.plan(task, benchmark, contenders, tasks.seeds)
        if need := comparison.benchmark.shortfall():
            coverage = f"{len(comparison.benchmark.items):,} of {comparison.total:,}"
            reason = f"the vectors cover {coverage} {benchmark.unit}, and it needs {need}"
            skipped.append(Omission(task, benchmark.name, reason, None))
        else:
            comparisons.append(comparison)
    _require(tasks.task, {comparison.task for comparison in comparisons}, skipped)
    if not comparisons and not models:
        raise VicoError(" ".join(["There is nothing to score.", *tables.explain(skipped)]))
    return contenders, comparisons, skipped


def check_inputs(settings: BenchmarkSettings) -> None:
    """Refuse a mistake in the settings at once, before the long work that precedes their use."""
    _, text = name_sources([], settings.with_text)
    if settings.data and not storage.exists(settings.data):
        raise VicoError(f"The data folder {settings.data} does not exist.")
    if text and not storage.exists(re.sub(r"(?<=\.zip)/.*", "", text.uri)):
        raise VicoError(f"The text vectors {text.uri} do not exist.")
    if settings.labels:
        read_labels(settings.labels)


def _check_output(out: Uri, overwrite: bool) -> None:
    if storage.file_info(out).is_file:
        raise VicoError(f"{out} is a file, and --out needs a folder.")
    if not overwrite and (present := sorted(set(FILES) & set(storage.list_names(out)))):
        raise VicoError(
            f"{out} already holds {present[0]}. Choose another --out, or add --overwrite."
        )


def _require(named: Sequence[str], available: set[str], skipped: Sequence[Omission]) -> None:
    for task in named:
        if task not in available:
            reasons = tables.explain([one for one in skipped if one.task == task])
            raise VicoError(" ".join([f"The {task} task has nothing to score.", *reasons]))


def _words_to_load(benchmarks: Sequence[Benchmark]) -> set[str] | None:
    if any(benchmark.needs_all_words for benchmark in benchmarks):
        return None
    return {word for one in benchmarks if not one.needs_model for word in one.words()}


def _run(comparisons: Sequence[Comparison]) -> Iterator[Row]:
    for comparison in comparisons:
        outcomes = defaultdict(list)
        title = f"Scoring {comparison.task}: {comparison.benchmark.name}"
        with progress(title, len(comparison.contenders) * comparison.seeds) as show:
            for done, cell in enumerate(comparison.cells(), 1):
                outcomes[cell.vectors].append(cell.benchmark.score(cell.embedding, cell.seed))
                show(done)
        yield from comparison.rows(outcomes)


def _write(out: Uri, name: str, text: str) -> None:
    storage.write_bytes(storage.join(out, name), text.encode())
