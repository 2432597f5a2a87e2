"""Keeps a task going: loops, endless or empty replies, early stops and broken histories."""
