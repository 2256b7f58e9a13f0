"""Where label tables come from. Each hands its columns to `rows` as text."""
