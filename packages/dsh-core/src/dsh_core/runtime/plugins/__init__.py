"""Loads plugins, calls their hooks and contains their faults."""
