"""The flags of a sweep. What it tries is in its file."""

from dataclasses import dataclass

from vico._runtime.settings import ResultOrAddress, Settings, setting


@dataclass(frozen=True, kw_only=True)
class SweepSettings(Settings):
    """Sweep."""

    counts: ResultOrAddress = setting(
        None, "Use these counts in place of the file's.", metavar="URI"
    )
    at_once: int | None = setting(
        None, "Most trials at a time. Default: all that fit.", metavar="N", at_least=1
    )
    trials_per_gpu: int = setting(4, "One-worker trials that share a GPU.", metavar="N", at_least=1)
