"""The exception that stands for a user's mistake rather than a bug, and failures as one line."""

import errno


class VicoError(Exception):
    """Shown as a single message without a traceback, so it names the cause and the remedy."""


class StorageError(VicoError, OSError):
    """A disk or an S3 server refused, whatever the file holds."""


def explanation(error: BaseException) -> str | None:
    """What a user can do about a failure, or None for what looks like a bug."""
    if isinstance(error, ModuleNotFoundError):
        from vico._runtime.extras import advice

        return advice(error)
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        import tempfile

        # An output's own errors are StorageErrors by now, and name it.
        return (
            f"The disk is full: that of the temporary files ({tempfile.gettempdir()}, which "
            f"TMPDIR moves), or that of {error.filename or 'standard output'}."
        )
    return str(error) if isinstance(error, (VicoError, OSError)) else None


def one_line(error: BaseException) -> str:
    """For a failure that is recorded while the rest of the work goes on."""
    lines = str(error).strip().splitlines() or [""]
    return explanation(error) or f"{type(error).__name__}: {lines[0]}"
