"""What an evaluation can be told. Light, because the command line imports it at start."""

from dataclasses import dataclass
from difflib import get_close_matches

from vico.errors import VicoError
from vico.settings import Settings, setting

WORD_TASKS = (
    "clustering",
    "partitioning",
    "discriminative-attributes",
    "similarity",
    "analogies",
    "held-out",
)
TASKS = (*WORD_TASKS, "zero-shot")
SEEN_CLASSES = (20, 40, 60, 80)


@dataclass(frozen=True)
class BenchmarkSettings(Settings):
    """Evaluation."""

    data: str | None = setting(
        None, "Where the benchmarks are. Default: the download cache.", metavar="DIR"
    )
    labels: str | None = setting(
        None,
        "Your word categories, in place of the published ones: a table with the columns "
        "word and category, or word, fine and coarse.",
        metavar="FILE",
    )
    with_text: str | None = setting(
        None,
        "Text vectors such as GloVe, scored alone and joined with each of the others.",
        metavar="FILE",
    )


@dataclass(frozen=True)
class TaskSettings(Settings):
    """Tasks."""

    task: tuple[str, ...] = setting(
        (),
        f"Any of {', '.join(TASKS)}. Default: all whose data is present, except zero-shot.",
        metavar="NAME...",
    )
    word_pairs: str | None = setting(
        None, "Your similarity ratings: two words and a number on each row.", metavar="FILE"
    )
    analogies: str | None = setting(
        None, "Your analogy questions, such as word2vec's questions-words.txt.", metavar="FILE"
    )
    seeds: int | None = setting(
        None, "Runs to average. Default: 3 for zero-shot, else 1.", metavar="N", at_least=1
    )
    no_controls: bool = setting(False, "Leave out the random and text+random controls.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.task:
            if name not in TASKS:
                hint = "".join(
                    f" Did you mean {near}?" for near in get_close_matches(name, TASKS, 1)
                )
                raise VicoError(f"There is no task {name!r}.{hint} Tasks: {', '.join(TASKS)}.")


@dataclass(frozen=True)
class ZeroShotSettings(Settings):
    """The zero-shot task."""

    seen: tuple[int, ...] = setting(
        (), "A split, by its seen classes: 20, 40, 60 or 80. Default: all four.", metavar="N"
    )
    epochs: int = setting(50, "Passes over the training images.", metavar="N", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for count in self.seen:
            if count not in SEEN_CLASSES:
                raise VicoError(f"--seen is one of 20, 40, 60 and 80, not {count}.")
