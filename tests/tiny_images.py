"""Images of plain colours, word vectors that are those colours, and a tiny backbone."""

import io
import json
import tarfile

import numpy as np
from PIL import Image

from vico_eval.images.classify.cifar import RECORD

COLOURS = {
    "black": (30, 30, 30),
    "blue": (30, 30, 220),
    "cyan": (30, 220, 220),
    "dark grey": (90, 90, 90),
    "green": (30, 220, 30),
    "magenta": (220, 30, 220),
    "red": (220, 30, 30),
    "white": (220, 220, 220),
    "yellow": (220, 220, 30),
}
# Two coarse classes, whose labels are not in the order of their names.
CIFAR_NAMES = ["e", "j", "d", "i", "c", "h", "b", "g", "a_tree", "f"]


def write_image(path, colour, seed=0):
    pixels = np.random.default_rng(seed).integers(-20, 20, (24, 32, 3)) + colour
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path)
    return path


def write_classes(folder, per_class=5):
    for name, colour in COLOURS.items():
        for number in range(per_class):
            write_image(folder / name.replace(" ", "_") / f"{number}.png", colour, number)
    return folder


def write_vectors(path):
    rows = (
        " ".join([name.replace(" ", "_"), *(str(level / 125 - 1) for level in colour)])
        for name, colour in COLOURS.items()
    )
    path.write_text("\n".join(rows) + "\n")
    return path


def write_backbone(folder, seed=0):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    Dinov2Model(Dinov2Config(**sizes, patch_size=8, image_size=32)).save_pretrained(folder)
    statistics = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(statistics))
    return folder


def write_cifar(folder, per_class=2):
    records = np.zeros(10 * per_class, RECORD)
    records["fine"] = np.arange(len(records)) % 10
    records["coarse"] = records["fine"] % 2
    records["pixels"] = np.random.default_rng(0).integers(256, size=records["pixels"].shape)
    members = dict.fromkeys(["train.bin", "test.bin"], records.tobytes())
    members["fine_label_names.txt"] = "\n".join(CIFAR_NAMES).encode()
    path = folder / "cifar100/cifar-100-binary.tar.gz"
    path.parent.mkdir()
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(f"cifar-100-binary/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path, records
