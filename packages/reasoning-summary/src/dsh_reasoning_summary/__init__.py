"""Carries a model's intent from step to step."""

__version__ = "0.1.3"
