"""`dsh-plugins replay`."""

import sys
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path

import click

from dsh_core.api.words import Words
from dsh_core.cli.garbage import collect_rarely
from dsh_core.cli.outputs import create_private, refuse_overwriting
from dsh_core.frontends.replay.example import open_example
from dsh_core.frontends.replay.finding import chosen_log
from dsh_core.frontends.replay.playback import Recording
from dsh_core.frontends.replay.recordings import blamed_on, open_recording
from dsh_core.frontends.replay.report import notes_on, report_lines
from dsh_core.frontends.replay.report_json import json_report
from dsh_core.frontends.replay.request_log import RequestLog
from dsh_core.frontends.replay.run import replay
from dsh_core.frontends.replay.saved_replies import COUNTED_ELSEWHERE, SavedReplies
from dsh_core.frontends.replay.terminal import Progress
from dsh_core.model.jsonio import dump_json
from dsh_core.runtime.host import Host

_FILE = click.Path(dir_okay=False, path_type=Path)
_EXAMPLE = Words("a made-up example session", "虚构的示例会话")


@click.command("replay")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--session", metavar="ID", help="Which session of opencode's database.")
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
    session: str | None,
    example: bool,
    as_json: bool,
    whole: bool,
    save: bool,
    requests: Path | None,
    html: Path | None,
    assignments: tuple[str, ...],
) -> None:
    """Run a recorded session through the plugins, and report what they would have done.

    PATH is a log of DSH, Claude Code, Codex or pi, opencode's database or export, a folder with
    any of them, or a JSON transcript of OpenAI chat messages. The default is DSH's newest
    session, or else any agent's. No model is called and no tool is run.
    """
    if example and path:
        raise click.UsageError("give PATH or --example, not both")
    file = None if example else chosen_log(path, session)
    refuse_overwriting([file.path] if file else [], requests, html)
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
        log = RequestLog(stack.enter_context(create_private(requests))) if requests else None
        page = stack.enter_context(create_private(html)) if html else None
        saved = SavedReplies(host, recording, settings) if save else None
        collect_rarely()
        outcome = replay(
            host,
            recording,
            settings=settings,
            save=save,
            name="" if file else "example",
            source=str(file.path.absolute()) if file else "",
            copied=saved.copied if saved else 0,
            on_request=log.write if log else None,
            on_progress=stack.enter_context(closing(Progress("Replaying"))),
        )
        language = outcome.session.settings.language
        if saved:
            saved.claim_the_rest(outcome.session.id)
            if saved.copied:
                outcome.notes.append(COUNTED_ELSEWHERE.say(language, count=saved.copied))
        if page:
            from dsh_core.panel.export import session_html  # Only this option needs the panel.

            text = session_html(host, outcome.session, outcome.activities)
            page.write(text.encode("utf-8", "backslashreplace"))
        report: bytes | str
        if as_json:
            report = dump_json(json_report(outcome))
        else:
            source = str(file) if file else _EXAMPLE.say(language)
            report = "\n".join(report_lines(host, outcome, source, whole))
    for note in notes_on(outcome) if as_json else ():
        click.echo(note, err=True)
    click.echo(report)
