"""`vico train-head` and `vico classify`: heads that match images with word vectors."""
