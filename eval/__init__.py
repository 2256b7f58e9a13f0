"""Vectors to scores and a report."""
