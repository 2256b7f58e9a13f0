"""Jobs on a label set: suggesting labels, auditing images, and finding duplicates."""
