"""Many training runs under Ray Tune, each scored as it finishes."""
