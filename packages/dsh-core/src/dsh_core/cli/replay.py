"""`dsh-plugins replay`."""

import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import click

from dsh_core.frontends.replay.recordings import open_recording
from dsh_core.frontends.replay.report_json import json_report
from dsh_core.frontends.replay.request_log import RequestLog
from dsh_core.frontends.replay.run import replay
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.runtime.host import Host
from dsh_core.storage.settings_file import parse_yaml


@click.command("replay")
@click.argument("path", type=Path)
@click.option("--json", "as_json", is_flag=True)
@click.option("--save", is_flag=True)
@click.option("--requests", type=Path)
@click.option("--set", "assignments", multiple=True)
def replay_command(
    path: Path, as_json: bool, save: bool, requests: Path | None, assignments: tuple[str, ...]
) -> None:
    """Run a recorded session through the plugins, and report what they would have done."""
    with redirect_stdout(sys.stderr), Host() as host, ExitStack() as stack:
        settings: Json = {}
        for assignment in assignments:
            key, _, value = assignment.partition("=")
            namespace, name = host.settings.locate(key)
            settings.setdefault(namespace, {})[name] = parse_yaml(value.encode(), key)
        recording = open_recording(path)
        log = requests and RequestLog(stack.enter_context(requests.open("wb")))
        outcome = replay(
            host, recording, settings=settings, save=save, on_request=log.write if log else bool
        )
    click.echo(dump_json(json_report(outcome)))
