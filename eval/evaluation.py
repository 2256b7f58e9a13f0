"""`vico eval` from end to end: read, score, compare, write."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from itertools import chain
from urllib.parse import quote

from vico._runtime import ray_cluster
from vico._runtime.progress import progress
from vico.errors import VicoError
from vico.io import outputs, storage
from vico.io.storage import Uri
from vico.labels.held_out import SuggestionScores
from vico.model import Model
from vico_eval.harness import contenders as inputs
from vico_eval.harness.cells import Cell, CellResult, Runner, in_this_process, score_cells
from vico_eval.harness.comparison import Comparison
from vico_eval.harness.contenders import Contender, Source, VectorsInput
from vico_eval.harness.suggestions import suggestion_row
from vico_eval.images.vision.sharing import on_cluster
from vico_eval.registry import QUICK_TASKS, TASKS, EvalSettings, TaskSettings
from vico_eval.report import Overlays, render_report, tables
from vico_eval.results import Failure, Results, ScoredVectors
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Skipped
from vico_eval.words.categories import read_labels

log = logging.getLogger("vico")

FILES = ("results.json", "results.csv", "results.md", "report.html")
PREDICTIONS = "predictions"
DEFAULTS = EvalSettings()


@dataclass
class Evaluation:
    """The results, and what else their files are made from."""

    results: Results
    contenders: Sequence[Contender]
    comparisons: Sequence[Comparison]
    predictions: dict[str, str] = field(default_factory=dict)  # by file name
    overlays: Overlays = field(default_factory=lambda: defaultdict(dict))

    def render(self) -> dict[str, str]:
        """The text of each file, by its path in the output folder."""
        results = self.results
        with progress("Drawing the report"):
            report = render_report(results, self.contenders, self.comparisons, self.overlays)
        texts = self._as_json(), tables.as_csv(results), tables.as_markdown(results), report
        return dict(zip(FILES, texts, strict=True)) | self.predictions

    def is_written_in(self, out: Uri) -> bool:
        """Whether `out` holds all of `FILES`, with these very results."""
        return set(FILES) <= set(storage.list_names(out)) and (
            storage.read_bytes(storage.join(out, "results.json")) == self._as_json().encode()
        )

    def _as_json(self) -> str:
        return json.dumps(asdict(self.results), indent=2, allow_nan=False)

    def require_success(self, out: Uri | None) -> None:
        if lines := list(map(str, self.results.failed)):
            if out is not None:
                lines.append(f"The other scores are in {out}.")
                lines.append("With --overwrite, the same command runs only what failed.")
            raise VicoError("\n".join(lines))

    def lead_with(self, model: str, suggestions: SuggestionScores) -> None:
        self.results.rows.insert(0, suggestion_row(model, suggestions))

    def add(self, comparison: Comparison, cells: Iterator[tuple[Cell, CellResult]]) -> None:
        task, benchmark = comparison.task, comparison.benchmark
        scores, errors = defaultdict(list), {}
        for cell, result in cells:
            scores[cell.vectors].append(result.scores)
            for one in result.scores:
                if one.predictions:
                    name = f"{quote(cell.vectors, safe='+(),')}-seed{cell.seed}"
                    self.predictions[f"{PREDICTIONS}/{task}/{name}.json"] = one.predictions
                if one.overlays:
                    self.overlays[benchmark.name].setdefault(cell.vectors, one.overlays)
            if result.error:
                errors[cell.vectors] = Failure(task, benchmark.name, cell.vectors, result.error)
        whole = {name: scores[name] for name in scores if name not in errors}
        self.results.rows.extend(comparison.rows(whole))
        self.results.failed.extend(errors.values())
        if references := benchmark.references():
            self.predictions[f"{PREDICTIONS}/{task}/references.json"] = references


def evaluate(
    vectors: VectorsInput,
    out: Uri | None = None,
    settings: EvalSettings = DEFAULTS,
    *,
    with_text: VectorsInput | None = None,
    overwrite: bool = False,
    ray_address: str | None = None,
    verbose: bool = False,
) -> Results:
    """Write `FILES`, predictions and finished cells into `out`, and touch nothing else there."""
    if out is not None:
        ray_cluster.require_lasting(out)
        check_output(out, overwrite)
        check_inputs(settings, vectors, with_text, out)
    evaluation = score(
        vectors, settings, with_text=with_text, cache=out, ray_address=ray_address, verbose=verbose
    )
    if out is not None:
        write(evaluation.render(), out, overwrite)
    evaluation.require_success(out)
    return evaluation.results


def score(
    vectors: VectorsInput,
    settings: EvalSettings = DEFAULTS,
    *,
    with_text: VectorsInput | None = None,
    own_data: bool = False,
    cache: Uri | None = None,
    ray_address: str | None = None,
    verbose: bool = False,
) -> Evaluation:
    """It writes only the finished cells, and only if it is given a `cache` folder for them.

    A model of a user's `own_data` is spared the paper's analogies, the advice on downloads, and
    downloaded benchmarks of which it covers little.
    """
    tasks = [task for task in QUICK_TASKS if task != "analogies" or not own_data]
    with _runner(ray_address, verbose, cache) as runner:  # Planning computes image features.
        contenders, comparisons, skipped = plan(vectors, settings, with_text, tasks)
        skipped = [one for one in skipped if not (own_data and one.fetch)]
        if own_data and not (settings.data or settings.labels):
            comparisons = [one for one in comparisons if 4 * len(one.benchmark.items) >= one.total]
        for line in tables.explain(skipped):
            log.info(line)
        cells = [list(comparison.cells()) for comparison in comparisons]
        with progress("Scoring", sum(map(len, cells))) as show:
            finished = iter(score_cells(list(chain(*cells)), cache, runner, show))

    results = Results([], [], skipped, settings=_recorded(settings))
    evaluation = Evaluation(results, contenders, comparisons)
    for comparison, its_cells in zip(comparisons, cells, strict=True):
        evaluation.add(comparison, zip(its_cells, finished, strict=False))
    results.vectors.extend(
        ScoredVectors(one.name, one.kind, one.dim, one.uri)
        for one in contenders
        if one.kind != "control" or any(one.name in row.scores for row in results.rows)
    )
    return evaluation


def plan(
    vectors: VectorsInput,
    settings: EvalSettings,
    with_text: VectorsInput | None = None,
    default_tasks: Sequence[str] = QUICK_TASKS,
) -> tuple[list[Contender], list[Comparison], list[Skipped]]:
    """Read all the inputs, and settle what will be scored on which items."""
    sources, text = check_inputs(settings, vectors, with_text)
    if not (sources := inputs.with_models(sources)):
        raise VicoError("Give at least one model folder or vector file.")
    models = [one.vectors for one in sources if isinstance(one.vectors, Model)]
    found, skipped = find_benchmarks(settings.task or default_tasks, settings, models)
    _require(settings.task, {task for task, _ in found}, skipped)

    words = None
    if not any(benchmark.needs_all_words for _, benchmark in found):
        words = {word for _, one in found if not one.needs_model for word in one.words()}
    contenders = inputs.gather(sources, text, words, controls=not settings.no_controls)
    comparisons = []
    for task, benchmark in found:
        comparison = Comparison.plan(task, benchmark, contenders, settings.seeds)
        if reason := comparison.why_unfit():
            skipped.append(Skipped(benchmark.name, reason, task=task))
        else:
            comparisons.append(comparison)
    _require(settings.task, {comparison.task for comparison in comparisons}, skipped)
    if not comparisons and not models:
        raise VicoError(" ".join(["There is nothing to score.", *tables.explain(skipped)]))
    return contenders, comparisons, skipped


def find_benchmarks(
    tasks: Iterable[str], settings: EvalSettings, models: Sequence[Model] = ()
) -> tuple[list[tuple[str, Benchmark]], list[Skipped]]:
    found, skipped = [], []
    for task in dict.fromkeys(tasks):
        for one in import_module(f"vico_eval.{TASKS[task].module}").benchmarks(settings, models):
            if isinstance(one, Skipped):
                skipped.append(replace(one, task=task))
            else:
                found.append((task, one))
    return found, skipped


def check_inputs(
    settings: BenchmarkSettings,
    vectors: VectorsInput = (),
    with_text: VectorsInput | None = None,
    out: Uri | None = None,
) -> tuple[list[Source], Source | None]:
    """Refuse a mistake before the long work. Returns the vectors and the text vectors, named."""
    sources = inputs.name_sources(vectors)
    text = inputs.name_text(settings.with_text if with_text is None else with_text, sources)
    if settings.data and not storage.exists(settings.data):
        raise VicoError(f"The data folder {settings.data} does not exist.")
    every = [*sources, text] if text else sources
    for source in every:
        source.require_present("text vectors" if source is text else "vectors")
    if out is not None:
        paths = [*(source.uri for source in every), *asdict(settings).values()]
        written = [storage.join(out, name) for name in FILES]
        outputs.require_apart(written, [path for path in paths if isinstance(path, str)])
    if settings.labels:
        read_labels(settings.labels)
    return sources, text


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
        return same_vectors and earlier["settings"] == _recorded(widened(benchmarks))
    except (OSError, VicoError, ValueError, LookupError, TypeError):
        return False


def widened(benchmarks: BenchmarkSettings) -> EvalSettings:
    """With the defaults for all that `vico run` and `vico sweep` have no flag for."""
    return EvalSettings(**asdict(benchmarks.part(BenchmarkSettings)))


def write(
    files: Mapping[str, str], out: Uri, overwrite: bool, first: Callable[[], None] = lambda: None
) -> None:
    """`first` runs once the files are drafted, just before they take their places."""
    with outputs.written_together(out, overwrite=overwrite) as drafts:
        for path, text in files.items():
            (drafts / path).parent.mkdir(parents=True, exist_ok=True)
            (drafts / path).write_bytes(text.encode())
        first()
    for task in TASKS.keys() & storage.list_names(storage.join(out, PREDICTIONS)):
        for name in storage.list_names(storage.join(out, PREDICTIONS, task)):
            path = f"{PREDICTIONS}/{task}/{name}"
            if path not in files and re.fullmatch(r"(.+-seed\d+|references)\.json", name):
                storage.remove_file(storage.join(out, path))  # an earlier run's


def _recorded(settings: EvalSettings) -> dict[str, object]:
    """Those of the tasks that ran, as JSON gives them back."""
    groups = [TASKS[task].settings for task in settings.task or QUICK_TASKS]
    groups.insert(0, TaskSettings)
    used = {key: value for group in groups for key, value in asdict(settings.part(group)).items()}
    return dict(json.loads(json.dumps(used)))


def _require(named: Iterable[str], available: set[str], skipped: Sequence[Skipped]) -> None:
    for task in named:
        if task not in available:
            reasons = tables.explain([one for one in skipped if one.task == task])
            raise VicoError(" ".join([f"The {task} task has nothing to score.", *reasons]))


@contextmanager
def _runner(ray_address: str | None, verbose: bool, out: Uri | None) -> Iterator[Runner]:
    if not (address := ray_cluster.cluster_address(ray_address)):
        yield in_this_process
        return
    with ray_cluster.ray_session(address, 0, verbose):
        from vico_eval.harness.fan_out import AsRayTasks

        ray_cluster.wait_for_room({"CPU": 1, "GPU": 0}, 1)
        has_gpus = ray_cluster.cluster_capacity().gpus > 0
        with on_cluster(has_gpus, out):
            yield AsRayTasks(has_gpus)
