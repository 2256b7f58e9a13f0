"""Questions that vectors answer."""
