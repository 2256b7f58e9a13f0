"""Images, and their features from a frozen backbone. Any task may use these."""
