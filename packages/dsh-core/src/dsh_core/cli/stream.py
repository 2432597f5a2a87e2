"""`dsh-plugins stream`."""

import sys
from contextlib import redirect_stdout

import click

from dsh_core.frontends.stream_filter import filter_stream
from dsh_core.runtime.host import Host


@click.command("stream")
def stream_command() -> None:
    """Read DSH stream chunks as JSON Lines, and write what the plugins make of them.

    A line {"type": "request", "provider", "model", "tools", "messages", "settings"} begins a new
    session, which is not stored.
    """
    output = sys.stdout.buffer
    with redirect_stdout(sys.stderr), Host() as host:  # A plugin's print is not a chunk.
        filter_stream(host, sys.stdin.buffer, output)  # type: ignore[arg-type]
