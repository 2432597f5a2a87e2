"""Runs recorded sessions through the plugins, and reports what they would have done."""
