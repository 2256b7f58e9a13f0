"""Benchmarks. Run each as a module from the repository root."""

import os

from vico._runtime.host import BRIEF_SPINNING

os.environ.update(BRIEF_SPINNING | dict(os.environ))  # as the command line does
