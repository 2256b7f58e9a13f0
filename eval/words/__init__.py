"""Tasks on words alone."""
