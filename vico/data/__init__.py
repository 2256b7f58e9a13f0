"""Public data sets and the built-in sample."""
