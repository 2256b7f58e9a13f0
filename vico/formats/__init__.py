"""How counts, models and vectors are stored."""
