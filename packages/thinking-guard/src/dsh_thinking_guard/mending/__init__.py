"""Mends structured calls, where nothing has to be invented."""
