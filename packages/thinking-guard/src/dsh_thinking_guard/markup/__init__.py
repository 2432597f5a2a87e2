"""Finds think tags and tool calls in streamed text, whatever the cuts."""
