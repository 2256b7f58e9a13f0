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
TASKS = (*WORD_TASKS, "zero-shot", "hypernyms", "retrieval", "captioning")
RETRIEVAL_TITLES = {"vse++": "VSE++", "order": "order embeddings", "cca": "CCA"}
SEEN_CLASSES = (20, 40, 60, 80)
HEAD_TITLES = {"cosine": "cosine", "devise": "DeViSE", "ss-voc": "SS-Voc", "softmax": "softmax"}
FROM_SCRATCH = "none"
LARGEST_IMAGE_SIZE = 1024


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
        "Runs to average. Default: 3 for zero-shot, VSE++ and captioning, else 1.",
        metavar="N",
        at_least=1,
    )
    no_controls: bool = setting(False, "Leave out the random and text+random controls.")
    captions: str = setting(
        "flickr8k",
        "For retrieval and captioning: flickr8k, coco, or a folder or zip in either's layout.",
        metavar="NAME|DIR",
    )
    retrieval_model: tuple[str, ...] = setting(
        (), f"Any of {', '.join(RETRIEVAL_TITLES)}. Default: all.", metavar="NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.task:
            if name not in TASKS:
                hint = "".join(
                    f" Did you mean {near}?" for near in get_close_matches(name, TASKS, 1)
                )
                raise VicoError(f"There is no task {name!r}.{hint} Tasks: {', '.join(TASKS)}.")
        for name in self.retrieval_model:
            if name not in RETRIEVAL_TITLES:
                choices = ", ".join(RETRIEVAL_TITLES)
                raise VicoError(f"--retrieval-model is one of {choices}, not {name!r}.")


@dataclass(frozen=True)
class ImageSettings(Settings):
    """Images."""

    images: str = setting(
        "cifar100",
        "cifar100, awa2, or a folder or zip archive that holds a folder of images per class.",
        metavar="NAME|DIR",
    )
    backbone: str = setting(
        "facebook/dinov2-small",
        "The frozen network that gives features: a Hugging Face name or a folder. "
        f"{FROM_SCRATCH} trains the paper's ResNet with the head, which wants a GPU.",
        metavar="NAME|DIR",
    )
    image_size: int = setting(
        154, "Pixels a side that the backbone sees.", metavar="N", at_least=16
    )
    images_per_class: int | None = setting(
        None, "Learn from at most this many images of each class.", metavar="N", at_least=1
    )
    epochs: int | None = setting(
        None,
        "Passes over the training images. Default: as many as suit the model.",
        metavar="N",
        at_least=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_size > LARGEST_IMAGE_SIZE:
            raise VicoError(f"--image-size is at most {LARGEST_IMAGE_SIZE}, not {self.image_size}.")


@dataclass(frozen=True)
class ZeroShotSettings(ImageSettings):
    """The zero-shot task."""

    head: tuple[str, ...] = setting(
        (), f"Any of {', '.join(HEAD_TITLES)}. Default: all; from scratch, cosine.", metavar="NAME"
    )
    seen: tuple[int, ...] = setting(
        (), "A split of CIFAR-100: 20, 40, 60 or 80 seen classes. Default: all.", metavar="N"
    )
    unseen: tuple[str, ...] = setting(
        (),
        "Which of your classes to keep from training. Default: those in the folder's "
        "testclasses.txt, else every fifth.",
        metavar="CLASS,...",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for count in self.seen:
            if count not in SEEN_CLASSES:
                raise VicoError(f"--seen is one of 20, 40, 60 and 80, not {count}.")
        for name in self.head:
            if name not in HEAD_TITLES:
                raise VicoError(f"--head is one of {', '.join(HEAD_TITLES)}, not {name!r}.")
        if self.seen and self.images != "cifar100":
            raise VicoError("--seen picks a split of CIFAR-100. For other images, use --unseen.")
        if self.unseen and self.images == "cifar100":
            raise VicoError("--unseen is for your own --images. For CIFAR-100, use --seen.")
