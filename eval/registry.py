"""Every task, with its settings. The command line imports this at start, so it stays light."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from vico._runtime.settings import Address, Repeatable, require_among, setting
from vico.errors import VicoError
from vico_eval.settings import BenchmarkSettings, ClassifierSettings, NetworkSettings

SEEN_CLASSES = (20, 40, 60, 80)
HEAD_TITLES = {
    "prototypes": "prototypes",
    "cosine": "cosine",
    "devise": "DeViSE",
    "ss-voc": "SS-Voc",
    "softmax": "softmax",
}
RETRIEVAL_TITLES = {"vse++": "VSE++", "order": "order embeddings", "cca": "CCA"}
GROUNDING_TITLES = {
    "both": "both losses",
    "parent-child": "parent-child loss",
    "sibling": "sibling loss",
    "neither": "neither loss",
}


@dataclass(frozen=True, kw_only=True)
class OwnWordSettings(BenchmarkSettings):
    """Similarity and analogies."""

    word_pairs: Address = setting(
        None, "Your similarity ratings: two words and a number on each row.", metavar="FILE"
    )
    analogies: Address = setting(
        None, "Your analogy questions, such as word2vec's questions-words.txt.", metavar="FILE"
    )


@dataclass(frozen=True, kw_only=True)
class NeighborSettings(BenchmarkSettings):
    """Neighbours."""

    judge: str = setting(
        "sentence-transformers/all-mpnet-base-v2",
        "The text encoder that tells whether a neighbour is related.",
        metavar="NAME|DIR",
    )


@dataclass(frozen=True, kw_only=True)
class ZeroShotSettings(ClassifierSettings, BenchmarkSettings):
    """Zero-shot."""

    head: Repeatable[str] = setting(
        (), f"Any of {', '.join(HEAD_TITLES)}. Default: all; from scratch, cosine.", metavar="NAME"
    )
    seen: Repeatable[int] = setting(
        (), "CIFAR-100 with 20, 40, 60 or 80 seen classes. Default: all.", metavar="N"
    )
    unseen: Repeatable[str] = setting(
        (),
        "Which of your classes to keep from training. Default: those in the folder's "
        "testclasses.txt, else every fifth.",
        metavar="CLASS,...",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("--seen", self.seen, SEEN_CLASSES)
        require_among("--head", self.head, HEAD_TITLES)
        for head in self.head:
            self.require_fit_for(head)
        if self.seen and self.images != "cifar100":
            raise VicoError("--seen picks a split of CIFAR-100. For other images, use --unseen.")
        if self.unseen and self.images == "cifar100":
            raise VicoError("--unseen is for your own --images. For CIFAR-100, use --seen.")


@dataclass(frozen=True, kw_only=True)
class CaptionSettings(NetworkSettings, BenchmarkSettings):
    """Retrieval and captioning."""

    captions: str = setting(
        "flickr8k", "flickr8k, coco, or a folder or zip in either's layout.", metavar="NAME|DIR"
    )
    retrieval_model: Repeatable[str] = setting(
        (), f"Any of {', '.join(RETRIEVAL_TITLES)}. Default: all.", metavar="NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("--retrieval-model", self.retrieval_model, RETRIEVAL_TITLES)


@dataclass(frozen=True, kw_only=True)
class RegionSettings(CaptionSettings):
    """Question answering, referring and grounding."""

    coco: Address = setting(
        None, "COCO's images and annotations. Default: under --data.", metavar="DIR"
    )
    vqa: Address = setting(
        None, "vqa: DAQUAR, or questions in VQA v2's layout. Default: under --data.", metavar="DIR"
    )
    refcoco: Address = setting(
        None, "referring: refcoco+.zip, or a folder in its layout.", metavar="DIR"
    )
    entities: Address = setting(
        None,
        "referring and grounding: Flickr30k Entities, for the images of --captions.",
        metavar="DIR",
    )
    parses: Address = setting(
        None, "grounding: bracketed trees of the captions. Default: chunk them.", metavar="FILE"
    )
    grounding_loss: Repeatable[str] = setting(
        (),
        f"grounding: any of {', '.join(GROUNDING_TITLES)}. "
        "Default: neither for pointing, both for masks.",
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("--grounding-loss", self.grounding_loss, GROUNDING_TITLES)


class Task(NamedTuple):
    module: str  # under vico_eval; task.py says what it holds
    title: str
    about: str  # the question that it answers, in a line of the report
    settings: type[BenchmarkSettings] = BenchmarkSettings
    is_quick: bool = False  # It then runs by default, and a sweep may use it.
    section: str | None = None  # its part of the report, a file in report/templates
    version: int = 1  # Raise it when the same input would score differently: caches then expire.


TASKS = {
    "clustering": Task(
        "words.clustering",
        "Clustering",
        "Do the words of one category lie together?",
        is_quick=True,
        section="curves.html",
    ),
    "partitioning": Task(
        "words.partitioning",
        "Partitioning",
        "Can a decision tree sort the words into their categories?",
        is_quick=True,
    ),
    "discriminative-attributes": Task(
        "words.discriminative_attributes",
        "Discriminative attributes",
        "Does an attribute tell two things apart, as red does an apple and a banana?",
        is_quick=True,
    ),
    "similarity": Task(
        "words.similarity",
        "Word similarity",
        "Are word pairs ranked as people rank them?",
        OwnWordSettings,
        is_quick=True,
    ),
    "analogies": Task(
        "words.analogies",
        "Analogies",
        "How often is “a is to b as c is to what?” answered rightly?",
        OwnWordSettings,
        is_quick=True,
    ),
    "held-out": Task(
        "words.held_out",
        "Held-out pairs",
        "Does the model predict the pairs that were hidden from its training?",
        is_quick=True,
    ),
    "neighbors": Task(
        "words.neighbors",
        "Neighbours",
        "Are the words nearest to the commonest labels related to them?",
        NeighborSettings,
    ),
    "hypernyms": Task("words.hypernyms", "Hypernyms", "Is one noun a kind of another?"),
    "zero-shot": Task(
        "images.zero_shot",
        "Zero-shot",
        "Can a classifier name classes that it never saw, from their vectors?",
        ZeroShotSettings,
        section="zero_shot.html",
        version=3,
    ),
    "retrieval": Task(
        "images.retrieval",
        "Retrieval",
        "Does a network find a caption's image, and an image's caption?",
        CaptionSettings,
    ),
    "captioning": Task(
        "images.captioning",
        "Captioning",
        "Does a network write captions as people do?",
        CaptionSettings,
    ),
    "vqa": Task(
        "images.vqa",
        "Question answering",
        "Does a network answer questions about an image as people do?",
        RegionSettings,
        version=3,
    ),
    "referring": Task(
        "images.referring",
        "Referring expressions",
        "Does a network pick the box that a phrase describes?",
        RegionSettings,
        version=2,
    ),
    "grounding": Task(
        "images.grounding",
        "Grounding",
        "Does a network learn from captions alone where a phrase is in the image?",
        RegionSettings,
        section="grounding.html",
        version=2,
    ),
}
# These rows come from `vico run` and from sweeps, and cannot be asked for by name.
SUGGESTIONS, LOSS = "suggestions", "training loss"
SHOWN_TASKS = TASKS | {
    SUGGESTIONS: Task(
        "", "Suggestions", "Is a hidden label of an image suggested from its others?"
    ),
    LOSS: Task("", "Training loss", "How well does the model fit the counts that it learned from?"),
}
QUICK_TASKS = tuple(name for name, task in TASKS.items() if task.is_quick)


@dataclass(frozen=True, kw_only=True)
class TaskSettings(BenchmarkSettings):
    """Evaluation."""

    task: Repeatable[str] = setting(
        (),
        f"Any of {', '.join(TASKS)}. Default: those up to {QUICK_TASKS[-1]} whose data is present.",
        metavar="NAME...",
    )
    seeds: int | None = setting(
        None,
        "Runs to average. Default: 3 where a network learns from images, else 1.",
        metavar="N",
        at_least=1,
    )
    no_controls: bool = setting(False, "Leave out the random and text+random controls.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.task:
            if name not in TASKS:
                hint = "".join(f" Did you mean {one}?" for one in get_close_matches(name, TASKS, 1))
                raise VicoError(f"There is no task {name!r}.{hint} Tasks: {', '.join(TASKS)}.")


@dataclass(frozen=True, kw_only=True)
class EvalSettings(
    RegionSettings,
    CaptionSettings,
    ZeroShotSettings,
    NeighborSettings,
    OwnWordSettings,
    TaskSettings,
):
    """Every flag of `vico eval`."""
