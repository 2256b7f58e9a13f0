"""What a cell may hold: a label, a list of them, a confidence, or yes or no."""
