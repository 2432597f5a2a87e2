"""Keeps long sessions small and rescues empty turns."""

__version__ = "0.3.0"
