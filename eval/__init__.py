"""Vectors to scores and a report."""

from vico._runtime.threads import limit_idle_spinning

limit_idle_spinning()
