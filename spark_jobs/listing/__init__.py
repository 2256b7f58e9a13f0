"""Which of the files under --annotations to read, decided on the driver, mostly by their names."""
