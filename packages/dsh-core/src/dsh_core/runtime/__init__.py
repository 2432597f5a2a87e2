"""Runs plugins. Every frontend drives this one runtime."""
