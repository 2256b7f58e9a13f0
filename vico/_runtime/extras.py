"""What to install when an optional library is missing."""

import json
import os
import shlex
import sys
import traceback
from importlib import metadata, util
from pathlib import Path

MODULES_OF_EXTRA = {
    "count": "boto3 botocore pandas",
    "train": "boto3 botocore numba optuna pandas py4j pyspark ray tensorboard torch",
    "text": "huggingface_hub google sentencepiece torch transformers",
    "vision": "huggingface_hub nltk PIL pycocotools torch transformers",
}
_CHECKOUT = Path(__file__).resolve().parents[2]


def advice(error: ModuleNotFoundError) -> str | None:
    module = (error.name or "").partition(".")[0]
    extras = [extra for extra, modules in MODULES_OF_EXTRA.items() if module in modules.split()]
    if not extras:
        return None
    importers = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    only_counts_or_stores = "vico_cli.counting" in importers or "vico.io.s3" in importers
    if "count" in extras and (only_counts_or_stores or "PYSPARK_GATEWAY_PORT" in os.environ):
        extra = "count"  # It is the smallest, and leaves a cluster's own PySpark alone.
    elif "text" in extras and any(name.startswith("vico.text.") for name in importers):
        extra = "text"
    elif "vision" in extras and any(name.startswith("vico_eval.") for name in importers):
        extra = "vision"
    else:
        extra = "train" if "train" in extras else extras[-1]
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
