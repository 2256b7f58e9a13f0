"""Tables of labels. `recognition` decides how to read one, from its headings and its first rows."""
