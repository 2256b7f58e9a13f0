"""The counting job.

1. Read splits of the files, and shuffle their rows so that each image is whole in one bucket.
2. Count pairs of terms in each bucket. The driver learns only the vocabulary and its totals.
3. With WordNet, choose senses by the pairs among the commonest labels.
4. Shuffle those pairs to blocks of words, which sum them, expand them to words and write them.
"""

from contextlib import ExitStack
from functools import partial
from operator import add, attrgetter
from typing import Any

from scipy import sparse

from spark_jobs import inputs
from spark_jobs.counting import groups, stages
from spark_jobs.counting.expansion import expand
from spark_jobs.counting.plan import CountPlan, Partitioning, make_plan, parses_in_python
from spark_jobs.counting.tally import Totals
from spark_jobs.engines.choice import engine_for
from spark_jobs.engines.engine import Engine
from spark_jobs.settings import CountSettings
from spark_jobs.summary import reason_lines
from vico.errors import VicoError
from vico.formats import counts_files
from vico.formats.counts_files import CountsManifest
from vico.formats.manifest import Attempt
from vico.io import storage
from vico.io.storage import Uri


def count(
    settings: CountSettings,
    out: Uri,
    *,
    files: list[inputs.InputFile] | None = None,  # if the caller has found them already
    overwrite: bool = False,
    verbose: bool = False,
    until: ExitStack | None = None,
    partitioning: Partitioning = Partitioning(),  # noqa: B008 (it is frozen)
) -> CountsManifest:
    """Count on the running or submitted Spark, or else in this process or on an embedded Spark."""
    inputs.require_outside(out, settings)
    files = files or inputs.find_inputs(settings)
    with Attempt(out, CountsManifest, overwrite=overwrite, until=until) as attempt:
        plan = make_plan(settings, files)
        with engine_for(settings.engine, parses_in_python(files), verbose) as engine:
            statistics = _run(engine, plan, partitioning, attempt.file())
        recorded = inputs.recorded_settings(settings), inputs.recorded_inputs(files)
        return attempt.commit(*recorded, statistics)


def _run(
    engine: Engine, plan: CountPlan, sizes: Partitioning, folder: str
) -> counts_files.CountsStatistics:
    lexicon, settings = plan.lexicon, plan.lookups.settings
    sources = plan.buckets(sizes, engine.cores)
    buckets = engine.shuffle(
        engine.spread(*plan.splits(sizes, engine.cores)),
        partial(stages.read, plan.lookups, sources),
        len(sources),
        partial(stages.count_bucket, folder, sources, settings),
    )
    totals = engine.fold(buckets, attrgetter("totals"), Totals(), Totals.add, "Reading annotations")

    uses = lexicon.uses(totals, plan.classes)
    dropped = counts_files.describe_reasons(totals.dropped)
    if not (totals.roles or uses):
        causes = "; ".join(reason_lines(dropped))
        raise VicoError("The sources hold no labels to count." + (causes and f" Dropped {causes}."))
    if lexicon.wordnet and settings.words != "paper":
        context_among = partial(_context_among, engine, buckets)
        grouping = groups.by_senses(lexicon.wordnet, uses, settings.synonyms, context_among)
        counts_files.write_senses(folder, grouping.word_of_sense)
    else:
        grouping = groups.by_parts(lexicon.wordnet, uses, settings.synonyms)
        grouping.notes.update(lexicon.unknown_synsets(totals))
    if settings.words != "paper" and not settings.no_wordnet:
        counts_files.write_uses(folder, uses)
    expansion, words, roles = expand(totals, grouping, lexicon, sizes, engine.cores)
    written = engine.shuffle(
        buckets,
        partial(stages.ship, expansion),
        expansion.blocks,
        partial(stages.write_block, folder, expansion),
    )
    pair_files: list[counts_files.PairFile]
    pair_files = engine.fold(written, lambda file: [file], [], add, "Counting word pairs")
    if not {file.name for file in pair_files} <= set(storage.list_names(folder)):
        raise VicoError(
            f"The driver cannot see what the executors wrote to {folder}. On a cluster, --out "
            "must be an s3:// address or a folder that every machine shares."
        )
    counts_files.write_words(folder, words, roles)
    return {
        "words": len(words),
        "types": counts_files.describe_types(pair_files),
        "lexicon": lexicon.description() | plan.lookups.screen.description(),
        "sources": {
            source: {
                "images": totals.images[source],
                "files": sorted(name for kind, name in totals.image_files if kind == source),
            }
            for source in inputs.SOURCES
            if totals.images[source]
        },
        "columns": sorted(totals.columns),
        "dropped": dropped,
        "notes": counts_files.describe_reasons(grouping.notes),
    }


def _context_among(engine: Engine, buckets: Any, labels: list[str]) -> sparse.csr_matrix:
    nothing = sparse.csr_matrix((len(labels),) * 2, dtype=int)
    return engine.fold(
        buckets, partial(stages.context_among, labels), nothing, add, "Choosing senses"
    )
