"""Counts to a model."""

from vico.threads import limit_idle_spinning

limit_idle_spinning()
