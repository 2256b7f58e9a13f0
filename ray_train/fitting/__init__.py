"""From pairs to vectors: the start, the steps and the loop."""
