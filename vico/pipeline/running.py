"""Several stages in one folder: `fit` counts and trains, and `run` also scores.

A finished stage is reused. Where the folder holds results already, the new ones take their place
only once all are made, so its counts, model and report always belong together.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ray_train.plan import make_plan
from ray_train.settings import Resources, TrainSettings
from spark_jobs import inputs
from spark_jobs.settings import CountSettings, ReadingSettings
from spark_jobs.summary import summary
from vico._runtime.garbage import large_import
from vico._runtime.host import stops_deferred
from vico._runtime.ray_cluster import cluster_address, require_lasting
from vico.counts import Counts
from vico.data import downloads
from vico.data.sample import write_sample
from vico.errors import VicoError
from vico.formats.counts_files import TYPES, CountsManifest
from vico.formats.manifest import M, is_finished, read_manifest
from vico.formats.model_files import ModelManifest
from vico.io import outputs, storage
from vico.model import Model
from vico.pipeline.arguments import FitArguments, RunArguments, taking
from vico.pipeline.calls import trained
from vico.pipeline.folders import OutputFolder

if TYPE_CHECKING:
    from vico_eval.results import Results

log = logging.getLogger("vico")

COUNTS, MODEL, JOINED, RESULTS = "counts", "model", "joined", "results.json"


class Run(NamedTuple):
    model: Model
    results: "Results"


@taking(FitArguments)
def fit(given: FitArguments) -> Model:
    """Count and train. The keywords are those of `count` and `train`.

    With `out`, that folder gets the subfolders `counts` and `model`.
    """
    folder = OutputFolder(given.out)
    with ExitStack() as stack:
        _check_training(given, folder.uri)
        model = _count_and_train(given, folder, stack, remade=())
        with stops_deferred():
            stack.close()
    return model


@taking(RunArguments)
def run(given: RunArguments) -> Run:
    """Count, train, score and write a report, as `vico run` does."""
    from vico.pipeline.labelling import held_out_scores
    from vico.text.joining import join
    from vico_eval import evaluation
    from vico_eval.harness.contenders import Source

    folder = OutputFolder(given.out)
    out, model_uri = folder.uri, storage.join(folder.uri, MODEL)
    if is_sample := not (given.paper or given.has_sources):
        given = _on_the_sample(given, out)
    settings = evaluation.widened(given)
    _, text = evaluation.check_inputs(settings, out=out)
    remade = [*evaluation.FILES, *([JOINED] if text else [])]
    _check_training(given, out, *remade)
    may_replace = given.overwrite or evaluation.only_repeats(out, model_uri, given)
    evaluation.check_output(out, may_replace)
    joined_uri = storage.join(out, JOINED)
    if text:
        outputs.require_apart([joined_uri], [text.uri])
        if is_finished(joined_uri) and not may_replace:
            outputs.require_absent(joined_uri)
    if given.paper:
        given = _on_the_papers_data(given)
    keeps_model = is_finished(model_uri) and not given.overwrite
    with ExitStack() as stack:
        model = _count_and_train(given, folder, stack, remade)
        scored = evaluation.score(
            Source(MODEL, model_uri, model), settings, own_data=bool(given.annotations), cache=out
        )
        # The sample draws a scene's labels independently, which says nothing about suggesting.
        if not is_sample and (suggestions := held_out_scores(model, given.part(ReadingSettings))):
            scored.lead_with(MODEL, suggestions)
        if text and given.out:
            join(text.load(None), model).save(joined_uri, overwrite=may_replace, until=stack)
        files = {} if keeps_model and scored.is_written_in(out) else scored.render()
        with stops_deferred():
            evaluation.write(files, out, overwrite=True, first=stack.close)
    scored.require_success(out)
    return Run(model, scored.results)


def _on_the_sample(given: RunArguments, out: str) -> RunArguments:
    if given.part(CountSettings) != CountSettings(engine=given.engine):
        raise VicoError("Name what to count: --annotations, --visual-genome or --imagenet.")
    log.info("No sources given, so this runs on the built-in sample of made-up images.")
    annotations, taxonomy, labels = write_sample(storage.join(out, "sample"))
    return replace(given, annotations=annotations, taxonomy=taxonomy, labels=given.labels or labels)


def _on_the_papers_data(given: RunArguments) -> RunArguments:
    if not (given.data or given.labels):
        downloads.fetch("vico-categories")
    return replace(given, **vars(inputs.with_the_papers_data(given.part(CountSettings))))


def _count_and_train(
    given: FitArguments, folder: OutputFolder, stack: ExitStack, remade: Sequence[str]
) -> Model:
    """`remade` names what else in the folder the caller makes anew from the model."""
    from spark_jobs.job import count

    counts_uri, model_uri = (storage.join(folder.uri, name) for name in (COUNTS, MODEL))
    # In a new folder each stage is kept as it ends, for the same command to resume from.
    is_replacing = is_finished(model_uri) or storage.exists(storage.join(folder.uri, RESULTS))
    until, overwrite = stack if is_replacing else None, given.overwrite

    sources = given.part(CountSettings)
    if given.recipe == "paper":
        sources = replace(sources, words=sources.words or "paper")
    inputs.require_outside(counts_uri, sources)
    files = inputs.find_inputs(sources)
    is_current = partial(inputs.is_current, settings=sources, files=files, certainly=overwrite)
    counts = _reused(counts_uri, CountsManifest, is_current, given)
    if counts is None:
        _require_nothing_outdated(folder.uri, remade)
        counts = count(
            sources,
            counts_uri,
            files=files,
            overwrite=overwrite,
            verbose=given.verbose,
            until=until,
        )
        log.info(summary(counts))
    plan = make_plan(counts, given.part(TrainSettings))
    made = _reused(model_uri, ModelManifest, plan.made, given)
    if made is None:
        _require_nothing_outdated(folder.uri, remade)
        made = trained(plan, model_uri, given, until)
    model = Model(made)
    model.counts = folder.kept_for(Counts(counts))
    return folder.kept_for(model)


def _check_training(given: FitArguments, out: str, *also_written: str) -> None:
    """Mistakes that would otherwise show only after downloading and counting."""
    require_lasting(out)
    warm_start = given.part(TrainSettings).warm_start
    written = [storage.join(out, name) for name in (COUNTS, MODEL, *also_written)]
    outputs.require_apart(written, [*inputs.named_paths(given), warm_start])
    given.chosen_types(TYPES)
    if warm_start:
        read_manifest(warm_start, ModelManifest)
    if given.part(Resources) != Resources() and not cluster_address(given.ray_address):
        with large_import():
            from ray_train.train import local_layout

        local_layout(given)


def _require_nothing_outdated(out: str, remade: Sequence[str]) -> None:
    """Before a new model is made: all that came of the old one has to be made again too."""
    if RESULTS not in remade and storage.exists(storage.join(out, RESULTS)):
        raise VicoError(f"{out} holds a report, which would be outdated. Use vico.run.")
    if JOINED not in remade and is_finished(joined := storage.join(out, JOINED)):
        raise VicoError(
            f"{joined} would stay joined with the earlier model. Give `vico run` --with-text to "
            "join the new one, or move that folder away."
        )


def _reused(
    uri: str, kind: type[M], is_current: Callable[[M], bool], given: FitArguments
) -> M | None:
    if not is_finished(uri):
        return None
    if is_current(finished := read_manifest(uri, kind)):
        log.info(f"Reusing {uri}: its inputs and settings are unchanged.")
        return finished
    if given.overwrite:
        return None
    cause = "was made from other inputs or settings, or by another version of ViCo"
    if given.tables:
        cause = "is finished, and annotations in memory are never taken for its inputs"
    raise VicoError(f"{uri} {cause}. Choose another --out, or add --overwrite to replace it.")
