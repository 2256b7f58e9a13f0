"""Labels, words and their senses in WordNet."""
