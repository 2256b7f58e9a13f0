"""Word vectors learned from what is seen together in images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vico._runtime.host import left_as_found
from vico.errors import VicoError

if TYPE_CHECKING:
    from vico.counts import Counts, load_counts
    from vico.data import downloads
    from vico.formats.exporting import export
    from vico.formats.loading import load
    from vico.model import Model
    from vico.pipeline.calls import count, evaluate, sweep, train
    from vico.pipeline.running import fit, run
    from vico.queries.explaining import explain
    from vico.text.joined import Joined
    from vico.text.joining import join
    from vico.vectors import Vectors

__all__ = ["Counts", "Joined", "Model", "Vectors", "VicoError", "count", "downloads", "evaluate",
           "explain", "export", "fit", "join", "load", "load_counts", "run", "sweep",
           "train"]  # fmt: skip

_NAMES_IN = {
    "counts": "Counts load_counts",
    "formats.exporting": "export",
    "formats.loading": "load",
    "model": "Model",
    "pipeline.calls": "count evaluate sweep train",
    "pipeline.running": "fit run",
    "queries.explaining": "explain",
    "text.joined": "Joined",
    "text.joining": "join",
    "vectors": "Vectors",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `vico --help` does not wait for NumPy.
    if name == "__version__":
        return import_module("importlib.metadata").version("vico")
    if name == "downloads":
        return import_module("vico.data.downloads")
    for module, names in _NAMES_IN.items():
        if name in names.split():
            with left_as_found():  # rich draws a random number as it is imported.
                globals()[name] = getattr(import_module(f"vico.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'vico' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
