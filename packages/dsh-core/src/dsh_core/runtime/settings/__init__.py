"""Reads, checks and layers the settings."""
