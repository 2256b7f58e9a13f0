"""The `vico` command: arguments and messages, and no logic."""
