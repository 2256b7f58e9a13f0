"""What to install when an optional library is missing."""

import json
import shlex
import sys
import traceback
from importlib import metadata, util
from pathlib import Path

MODULES_OF_EXTRA = {  # the smallest first
    "local": "numba tensorboard torch",
    "text": "huggingface_hub google sentencepiece torch transformers",
    "vision": "huggingface_hub nltk PIL pycocotools torch transformers",
    "train": "numba optuna pandas py4j pyspark ray tensorboard torch",
}
# These packages need more of their extra than the one library that was missed first.
_EXTRA_OF_PACKAGE = {"ray_train.sweep": "train", "vico_eval.images": "vision", "vico.text": "text"}
_CHECKOUT = Path(__file__).resolve().parents[2]


def advice(error: ModuleNotFoundError) -> str | None:
    module = (error.name or "").partition(".")[0]
    extras = [extra for extra, modules in MODULES_OF_EXTRA.items() if module in modules.split()]
    if not extras:
        return None
    frames = traceback.walk_tb(error.__traceback__)
    importers = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    for package, extra in _EXTRA_OF_PACKAGE.items():
        if extra in extras and any(name.startswith(package) for name in importers):
            break
    else:
        extra = extras[0]
    return f"This needs {module}, from ViCo's {extra} extra. Run: {install_line(extra)}"


def install_line(extra: str) -> str:
    """Never by the name `vico`, which on a package registry may be someone else's."""
    has_pip = util.find_spec("pip")  # The environments that uv makes have none.
    installer = (
        [sys.executable, "-m", "pip", "install"]
        if has_pip
        else ["uv", "pip", "install", "--python", sys.executable]
    )
    return shlex.join([*installer, *_targets(extra)])


def _targets(extra: str) -> list[str]:
    try:
        installed = metadata.distribution("vico")
    except metadata.PackageNotFoundError:
        return [f"{_CHECKOUT}[{extra}]"]
    if (
        json.loads(installed.read_text("direct_url.json") or "{}")
        .get("dir_info", {})
        .get("editable")
    ):
        return ["--editable", f"{_CHECKOUT}[{extra}]"]
    # The libraries themselves: the wheel or the clone that ViCo came from may be gone.
    marked = (requirement.partition(";") for requirement in installed.requires or ())
    return [name.strip() for name, _, marker in marked if f'extra == "{extra}"' in marker]
