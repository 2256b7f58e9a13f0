"""Workers, and the machines that they run on."""
