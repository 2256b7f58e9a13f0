"""Counts to a model."""
