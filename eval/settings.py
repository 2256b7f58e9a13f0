"""What an evaluation can be told. Light, because the command line imports it at start."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from vico._runtime.settings import Settings, require_among, setting
from vico.errors import VicoError

WORD_TASKS = (
    "clustering",
    "partitioning",
    "discriminative-attributes",
    "similarity",
    "analogies",
    "held-out",
)
IMAGE_TASKS = ("zero-shot", "retrieval", "captioning", "vqa", "referring", "grounding")
TASKS = (*WORD_TASKS, "hypernyms", *IMAGE_TASKS)
RETRIEVAL_TITLES = {"vse++": "VSE++", "order": "order embeddings", "cca": "CCA"}
SEEN_CLASSES = (20, 40, 60, 80)
HEAD_TITLES = {"cosine": "cosine", "devise": "DeViSE", "ss-voc": "SS-Voc", "softmax": "softmax"}
GROUNDING_TITLES = {
    "both": "both losses",
    "parent-child": "parent-child loss",
    "sibling": "sibling loss",
    "neither": "neither loss",
}
FROM_SCRATCH = "none"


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
        f"Any of {', '.join(TASKS)}. Default: those up to held-out whose data is present.",
        metavar="NAME...",
    )
    word_pairs: str | None = setting(
        None, "Your similarity ratings: two words and a number on each row.", metavar="FILE"
    )
    analogies: str | None = setting(
        None, "Your analogy questions, such as word2vec's questions-words.txt.", metavar="FILE"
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
                hint = "".join(
                    f" Did you mean {near}?" for near in get_close_matches(name, TASKS, 1)
                )
                raise VicoError(f"There is no task {name!r}.{hint} Tasks: {', '.join(TASKS)}.")


@dataclass(frozen=True)
class ImageSettings(Settings):
    """Images."""

    backbone: str = setting(
        "facebook/dinov2-small",
        "The frozen network that gives features: a Hugging Face name or a folder. "
        f"{FROM_SCRATCH} trains the paper's ResNet with the head, which wants a GPU.",
        metavar="NAME|DIR",
    )
    image_size: int = setting(
        154, "Pixels a side that the backbone sees.", metavar="N", at_least=16, at_most=1024
    )
    epochs: int | None = setting(
        None,
        "Passes over the training images. Default: as many as suit the model.",
        metavar="N",
        at_least=1,
    )
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "auto takes a GPU if there is one.")
    images: str = setting(
        "cifar100",
        "Classes to learn: cifar100, awa2, or a folder or zip with a folder of images per class.",
        metavar="NAME|DIR",
    )
    images_per_class: int | None = setting(
        None, "Learn from at most this many images of each class.", metavar="N", at_least=1
    )


@dataclass(frozen=True)
class ImageTaskSettings(ImageSettings):
    """Tasks on images."""

    head: tuple[str, ...] = setting(
        (),
        f"zero-shot: any of {', '.join(HEAD_TITLES)}. Default: all; from scratch, cosine.",
        metavar="NAME",
    )
    seen: tuple[int, ...] = setting(
        (), "zero-shot: CIFAR-100 with 20, 40, 60 or 80 seen classes. Default: all.", metavar="N"
    )
    unseen: tuple[str, ...] = setting(
        (),
        "zero-shot: which of your classes to keep from training. Default: those in the folder's "
        "testclasses.txt, else every fifth.",
        metavar="CLASS,...",
    )
    captions: str = setting(
        "flickr8k",
        "retrieval, captioning: flickr8k, coco, or a folder or zip in either's layout.",
        metavar="NAME|DIR",
    )
    retrieval_model: tuple[str, ...] = setting(
        (), f"retrieval: any of {', '.join(RETRIEVAL_TITLES)}. Default: all.", metavar="NAME"
    )
    coco: str | None = setting(
        None,
        "vqa, referring, grounding: COCO's images and annotations. Default: under --data.",
        metavar="DIR",
    )
    vqa: str | None = setting(
        None, "vqa: its questions and annotations. Default: under --data.", metavar="DIR"
    )
    refcoco: str | None = setting(
        None, "referring: refcoco+.zip, or a folder in its layout.", metavar="DIR"
    )
    parses: str | None = setting(
        None, "grounding: bracketed trees of the captions. Default: chunk them.", metavar="FILE"
    )
    grounding_loss: tuple[str, ...] = setting(
        (), f"grounding: any of {', '.join(GROUNDING_TITLES)}. Default: both.", metavar="NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("--seen", self.seen, SEEN_CLASSES)
        require_among("--head", self.head, HEAD_TITLES)
        require_among("--retrieval-model", self.retrieval_model, RETRIEVAL_TITLES)
        require_among("--grounding-loss", self.grounding_loss, GROUNDING_TITLES)
        if self.seen and self.images != "cifar100":
            raise VicoError("--seen picks a split of CIFAR-100. For other images, use --unseen.")
        if self.unseen and self.images == "cifar100":
            raise VicoError("--unseen is for your own --images. For CIFAR-100, use --seen.")
