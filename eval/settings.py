"""The settings that several tasks share. Each task's own are in the registry."""

from dataclasses import dataclass
from typing import Literal

from vico._runtime.settings import Address, Settings, setting
from vico.errors import VicoError

FROM_SCRATCH = "none"  # as a backbone


@dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(Settings):
    """Evaluation."""

    data: Address = setting(
        None, "Where the benchmarks are. Default: the download cache.", metavar="DIR"
    )
    labels: Address = setting(
        None,
        "Your word categories, in place of the published ones: a table with the columns "
        "word and category, or word, fine and coarse.",
        metavar="FILE",
    )
    with_text: Address = setting(
        None,
        "A text encoder's Hugging Face name or folder, or a vector file such as GloVe's. "
        "It is scored alone, and joined with each of the others.",
        metavar="NAME",
    )


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """Networks on images."""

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


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(NetworkSettings):
    """Classes of images."""

    images: str = setting(
        "cifar100",
        "Classes to learn: cifar100, awa2, or a folder or zip with a folder of images per class.",
        metavar="NAME|DIR",
    )
    images_per_class: int | None = setting(
        None, "Learn from at most this many images of each class.", metavar="N", at_least=1
    )

    def require_fit_for(self, head: str) -> None:
        if head == "prototypes" and self.backbone == FROM_SCRATCH:
            raise VicoError(
                "--head prototypes trains no network, so it needs a pretrained --backbone."
            )
