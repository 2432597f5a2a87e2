"""Frozen data in DSH's vocabulary. Nothing here does I/O."""
