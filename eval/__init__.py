"""Vectors to scores and a report."""

from vico.threads import limit_idle_spinning

limit_idle_spinning()
