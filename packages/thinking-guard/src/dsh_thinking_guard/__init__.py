"""Puts stray thinking and tool calls back in their channel."""

__version__ = "0.3.0"
