"""The one function that has a CPU and a GPU version."""
