"""`dsh-plugins replay`."""

import os
import sys
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import BinaryIO

import click

from dsh_core.api.words import Words
from dsh_core.cli.garbage import collect_rarely
from dsh_core.frontends.replay.example import open_example
from dsh_core.frontends.replay.playback import Recording
from dsh_core.frontends.replay.recordings import blamed_on, open_recording, recording_file
from dsh_core.frontends.replay.report import report_lines
from dsh_core.frontends.replay.report_json import json_report
from dsh_core.frontends.replay.request_log import RequestLog
from dsh_core.frontends.replay.run import replay
from dsh_core.frontends.replay.terminal import Progress
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json
from dsh_core.runtime.host import Host

_FILE = click.Path(dir_okay=False, path_type=Path)
_EXAMPLE = Words("a made-up example session", "虚构的示例会话")


@click.command("replay")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--example", is_flag=True, help="Replay a bundled, made-up session.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--all", "whole", is_flag=True, help="Leave nothing out of the report.")
@click.option("--save", is_flag=True, help="Keep the session and its archives in the home.")
@click.option("--requests", type=_FILE, help="Write each step's request, as JSON Lines.")
@click.option("--html", type=_FILE, help="Write the session's page as one file.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAMESPACE.KEY=VALUE",
    help="Change a setting for this run.",
)
def replay_command(
    path: Path | None,
    example: bool,
    as_json: bool,
    whole: bool,
    save: bool,
    requests: Path | None,
    html: Path | None,
    assignments: tuple[str, ...],
) -> None:
    """Run a recorded session through the plugins, and report what they would have done.

    PATH is a DSH log, a folder with one, or a JSON transcript of OpenAI chat messages. The default
    is the newest DSH session. No model is called and no tool is run.
    """
    if example and path:
        raise click.UsageError("give PATH or --example, not both")
    file = None if example else recording_file(path)
    _refuse_overwriting(file, requests, html)
    # A plugin's print is not the report.
    with redirect_stdout(sys.stderr), Host() as host, ExitStack() as stack:
        host.resolve().checked()
        settings = host.settings.parse(assignments)
        stack.enter_context(blamed_on(file or "the example"))
        recording: Recording
        if file:
            recording = open_recording(file)
        else:
            recording, own = open_example(host)
            settings = {name: own.get(name, {}) | settings.get(name, {}) for name in own | settings}
        log = RequestLog(stack.enter_context(_create(requests))) if requests else None
        page = stack.enter_context(_create(html)) if html else None
        collect_rarely()
        outcome = replay(
            host,
            recording,
            settings=settings,
            save=save,
            on_request=log.write if log else None,
            on_progress=stack.enter_context(closing(Progress("Replaying"))),
        )
        if page:
            from dsh_core.panel.export import session_html  # Only this option needs the panel.

            text = session_html(host, outcome.session, outcome.activities)
            page.write(text.encode("utf-8", "backslashreplace"))
        language = outcome.session.settings.language
        report: bytes | str
        if as_json:
            report = dump_json(json_report(outcome))
        else:
            source = str(file) if file else _EXAMPLE.say(language)
            report = "\n".join(report_lines(host, outcome, source, whole))
    for note in outcome.notes if as_json else ():
        click.echo(note, err=True)
    click.echo(report)


def _refuse_overwriting(recording: Path | None, *outputs: Path | None) -> None:
    taken = [recording] if recording else []
    for output in filter(None, outputs):
        for other in taken:
            linked = output.exists() and other.exists() and output.samefile(other)
            if linked or output.resolve() == other.resolve():
                raise InputError(f"writing {output} would overwrite {other}")
        taken.append(output)


def _create(path: Path) -> BinaryIO:
    """Private to the user, like the log that it repeats."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
