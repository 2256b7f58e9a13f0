"""The one exception that stands for a user's mistake rather than a bug."""


class VicoError(Exception):
    """Shown as a single message without a traceback, so it names the cause and the remedy."""
