"""The peak memory of training on one machine's CPUs, so that a job too large is refused at once.

The constants come from measured peaks, which `python -m benchmarks.train workers` prints beside
this estimate.
"""

from ray_train.plan import Plan
from ray_train.settings import TrainSettings
from vico._runtime import memory

SMALLER = "Use --workers on several machines, or less data: --max-words, --min-count or --types."
PROCESS_BYTES, RAY_BYTES = 500e6, 1200e6
BYTES_PER_ENTRY_READ, BYTES_PER_ENTRY = 12, 20
BYTES_PER_ENTRY_AND_OTHER_TYPE = 10  # which takes it as a zero pair
BYTES_PER_WORD, BYTES_PER_WORD_AND_WORKER = 200, 300  # spellings, totals and ids
COPIES_OF_VECTORS = 5  # the start, the vectors, their anchor and Adam's two moments
COPIES_OF_HEADS = 8


def peak_bytes(settings: TrainSettings, words: int, entries: int, workers: int = 1) -> float:
    dim, widths = settings.dim or 0, sum(settings.widths())
    per_entry = BYTES_PER_ENTRY + BYTES_PER_ENTRY_AND_OTHER_TYPE * (len(settings.types) - 1)
    shared_out = per_entry * entries + (BYTES_PER_WORD + 4 * COPIES_OF_VECTORS * dim) * words
    tables = 2 * widths * words
    on_each = BYTES_PER_WORD_AND_WORKER * words + tables + 4 * COPIES_OF_HEADS * widths * dim
    if settings.recipe == "paper" and workers > 1:
        on_each += 2 * 4 * dim * words  # all the vectors, and their gradient
    return shared_out + workers * (PROCESS_BYTES + on_each) + (RAY_BYTES if workers > 1 else 0)


def require_room(settings: TrainSettings, words: int, entries: int, workers: int = 1) -> None:
    what = f"Training {words:,} words on {entries:,} entries"
    memory.require(peak_bytes(settings, words, entries, workers), what, SMALLER)


def require_room_for(plan: Plan, workers: int) -> None:
    """Before anything is read. What pruning leaves is known only later, and checked then."""
    words, entries = counted_size(plan)
    if plan.settings.min_count > 1 or plan.settings.max_words:
        needed = PROCESS_BYTES + BYTES_PER_ENTRY_READ * entries
        memory.require(needed, f"Reading {entries:,} entries", SMALLER)
    else:
        require_room(plan.settings, words, entries, workers)


def counted_size(plan: Plan) -> tuple[int, int]:
    """The words, at most, and the entries of the chosen types."""
    counted = plan.counts.statistics
    sizes = [counted["types"][name] for name in plan.settings.types]
    words = min(counted["words"], sum(size["words"] for size in sizes))
    return words, sum(size["entries"] for size in sizes)
