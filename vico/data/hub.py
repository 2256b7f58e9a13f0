"""Pretrained networks from the Hugging Face hub or a folder. None of their code is ever run."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from vico._runtime.host import quiet_transformers
from vico._runtime.progress import progress
from vico.errors import VicoError

log = logging.getLogger("vico")

WEIGHTS = "*.safetensors"  # The other formats are pickles, which can run code.


def model_folder(name: str, settings: Sequence[str], check: Callable[[Path], object]) -> Path:
    """The folder `name`, or the hub's model of that name. A copy that is here needs no network.

    `settings` are patterns of the small files to download. `check` sees them first, and raises a
    VicoError for a model of the wrong kind, which spares its weights.
    """
    if not (folder := Path(lasting_name(name))).is_dir():
        folder = _from_hub(name, settings, check)
    check(folder)
    if not any(folder.glob(WEIGHTS)):
        raise VicoError(f"{name} cannot be used: it has no {WEIGHTS}, and pickles are not opened.")
    return folder


def lasting_name(name: str) -> str:
    """A folder's absolute path, or else the name on the hub."""
    path = os.path.abspath(os.path.expanduser(name))
    return path if os.path.isdir(path) else name


def digest_of(files: Iterable[Path]) -> str:
    """What a cache is keyed by, since a name can come to mean other weights."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Around `from_pretrained`: no chatter, the caller's random state kept, one-line failures."""
    import torch

    try:
        with quiet_transformers(), torch.random.fork_rng(devices=[]):
            yield
    except (VicoError, ModuleNotFoundError):
        raise
    except Exception as error:  # Each architecture and file format raises its own.
        raise VicoError(f"{name} cannot be loaded: {_first_line(error)}") from error


def _from_hub(name: str, settings: Sequence[str], check: Callable[[Path], object]) -> Path:
    from huggingface_hub import snapshot_download

    weights = ["model*.safetensors", "*/model.safetensors", "model.safetensors.index.json"]
    with suppress(OSError, ValueError, VicoError):
        patterns = [*settings, *weights]
        folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
        check(folder)
        if any(folder.glob(WEIGHTS)):
            return folder
    check(_download(name, settings))
    log.info("Downloading %s", name)
    with progress(f"Downloading {name}"):
        return _download(name, weights)


def _download(name: str, patterns: Sequence[str]) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, allow_patterns=list(patterns)))
    except errors.HFValidationError:
        raise VicoError(f"{name} is not a folder, nor a Hugging Face name.") from None
    except Exception as error:  # The hub's client passes on its HTTP library's.
        if any(isinstance(one, errors.HfHubHTTPError) for one in (error, error.__cause__)):
            raise VicoError(
                f"{name} is not a folder, and the Hugging Face hub did not give it: "
                f"{_first_line(error.__cause__ or error)}"
            ) from error
        raise VicoError(
            f"{name} is not a folder or downloaded yet, and the Hugging Face hub cannot be "
            f"reached ({_first_line(error.__cause__ or error)}). "
            "Connect once, or give a folder that holds the model."
        ) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
