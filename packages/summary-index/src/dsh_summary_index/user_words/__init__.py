"""Hands back what the user said and a summary lacks."""
