"""Word vectors learned from what is seen together in images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vico.errors import VicoError

if TYPE_CHECKING:
    from vico.counts import Counts, load_counts
    from vico.formats.exporting import export
    from vico.formats.loading import load
    from vico.model import Model
    from vico.queries.explaining import explain
    from vico.queries.joining import join
    from vico.vectors import Vectors

__all__ = [
    "Counts",
    "Model",
    "Vectors",
    "VicoError",
    "explain",
    "export",
    "join",
    "load",
    "load_counts",
]

_MODULE_OF = {
    "Counts": "counts",
    "load_counts": "counts",
    "explain": "queries.explaining",
    "export": "formats.exporting",
    "join": "queries.joining",
    "load": "formats.loading",
    "Model": "model",
    "Vectors": "vectors",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `vico --help` does not wait for NumPy.
    if name == "__version__":
        return import_module("importlib.metadata").version("vico")
    if name == "downloads":
        return import_module("vico.data.downloads")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'vico' has no attribute {name!r}")
    return getattr(import_module(f"vico.{_MODULE_OF[name]}"), name)
