"""From mentions of labels to counts of pairs."""
