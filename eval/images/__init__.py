"""Tasks that learn from images."""
