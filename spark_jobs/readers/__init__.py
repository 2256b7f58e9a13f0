"""One reader per source. Each turns a split of a file into tables of mentions."""
