"""The one exception that stands for a user's mistake rather than a bug."""


class VicoError(Exception):
    """Shown as a single message without a traceback, so it names the cause and the remedy."""


def one_line(error: BaseException) -> str:
    """For a failure that is recorded while the rest of the work goes on."""
    lines = str(error).strip().splitlines() or [""]
    return str(error) if isinstance(error, VicoError) else f"{type(error).__name__}: {lines[0]}"
