"""What the tasks on images with text share: readers, a text encoder and a training loop."""
