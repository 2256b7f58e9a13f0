"""English captions: their words, parts of speech and noun phrases."""
