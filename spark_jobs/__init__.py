"""Annotation dumps to counts."""
