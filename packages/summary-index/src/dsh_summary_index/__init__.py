"""Keeps compacted history findable."""

__version__ = "0.1.0"
