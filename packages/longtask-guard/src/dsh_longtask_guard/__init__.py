"""Moves bulk to files and rescues empty turns."""

__version__ = "0.1.0"
