"""Keeps compacted history findable."""

__version__ = "0.2.1"
