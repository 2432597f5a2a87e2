"""Runs the plugins inside stock DSH, through the JavaScript plugin in `js/` and a child process."""

PROTOCOL = 2
"""Of the calls between the two. `js/supervisor.mjs` has the same number."""
