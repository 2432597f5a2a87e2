"""`dsh-plugins scan`."""

import re
import sys
import time
from contextlib import closing, redirect_stdout
from datetime import datetime
from pathlib import Path

import click

from dsh_core.cli.garbage import collect_rarely
from dsh_core.cli.outputs import create_private, refuse_overwriting
from dsh_core.frontends.replay.finding import described, logs_in, logs_in_usual_places
from dsh_core.frontends.replay.readers import transcripts
from dsh_core.frontends.replay.recordings import READERS, reader_called
from dsh_core.frontends.replay.scan.cache import Cache
from dsh_core.frontends.replay.scan.html_report import report_page
from dsh_core.frontends.replay.scan.scanning import Scanner
from dsh_core.frontends.replay.scan.text_report import report_lines
from dsh_core.frontends.replay.scan.wording import Wording
from dsh_core.frontends.replay.terminal import Progress, harmless
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json
from dsh_core.runtime.host import Host

_AGENTS = ", ".join([*(reader.name for reader in READERS), transcripts.NAME])
_AGE = re.compile(r"(\d{1,6}) ?(h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_SECONDS = {"h": 3600, "d": 86_400, "w": 604_800}
_NAMED_PROBLEMS = 20


def _agents(context: click.Context, option: click.Option, given: tuple[str, ...]) -> set[str]:
    names = set()
    for name in (name for value in given for name in value.split(",")):
        if reader := reader_called(name):
            names.add(reader.name)
        elif name.strip().lower().removesuffix("s") == transcripts.NAME:
            names.add(transcripts.NAME)
        else:
            raise click.BadParameter(f"{name!r} is none of {_AGENTS}")
    return names


def _moment(context: click.Context, option: click.Option, given: str | None) -> float:
    if given is None:
        return 0.0
    if age := _AGE.fullmatch(given.strip()):
        return time.time() - int(age[1]) * _SECONDS[age[2][0].lower()]
    try:
        return datetime.fromisoformat(given.strip()).timestamp()
    except (OSError, OverflowError, ValueError):
        raise click.BadParameter(
            f"{given!r} is neither a date, such as 2026-03-01, nor an age, such as 12h, 7d or 2w"
        ) from None


@click.command("scan")
@click.argument(
    "paths", nargs=-1, metavar="[FOLDER]...", type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--agent", "agents", multiple=True, callback=_agents, metavar="NAME", help=f"Only: {_AGENTS}."
)
@click.option(
    "--since", callback=_moment, metavar="WHEN", help="Only sessions in use since: 7d, 2026-03-01."
)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the N newest logs.")
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write it as a page."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--fresh", is_flag=True, help="Read even the logs that have not changed.")
def scan_command(
    paths: tuple[Path, ...],
    agents: set[str],
    since: float,
    limit: int | None,
    html: Path | None,
    as_json: bool,
    fresh: bool,
) -> None:
    """Show what the plugins would have saved and caught in your past sessions.

    It finds those of DSH, Claude Code, Codex, opencode and pi, or reads the logs and transcripts
    in FOLDER. No model is called and no log is changed.
    """
    readers = [reader for reader in READERS if not agents or reader.name in agents]
    found = logs_in(*paths) if paths else logs_in_usual_places(readers)
    logs = found.newest_first()
    refuse_overwriting({log.path for log in logs}, html)
    logs = [log for log in logs if log.changed >= since][:limit]
    with redirect_stdout(sys.stderr), Host() as host, closing(Progress("Scanning")) as progress:
        settings = host.resolve().checked()
        has_plugins = any(settings.values[plugin.name].enabled for plugin in host.plugins)
        collect_rarely()
        cache = Cache(host, fresh=fresh)
        try:
            totals = Scanner(host, cache, agents, since, progress).scan(logs)
        finally:  # After Ctrl-C, the next scan goes on from here.
            _save(cache)
    totals.skipped[:0] = found.problems
    for problem in totals.skipped[:_NAMED_PROBLEMS]:
        click.echo(harmless(f"Skipped {problem}"), err=True)
    if more := len(totals.skipped[_NAMED_PROBLEMS:]):
        click.echo(f"Skipped {more:,} more, which --json lists.", err=True)
    if not totals.groups:
        narrowed = " that matches --agent and --since" if agents or since else ""
        places = "".join(f"\n  {harmless(str(place))}" for place in found.places)
        raise InputError(
            f"found no session with a reply{narrowed} in:{places}\n"
            "Name a folder of logs, or try `dsh-plugins replay --example`."
        )
    wording = Wording(totals, settings.language, has_plugins)
    if html:
        with create_private(html) as file:
            file.write(report_page(wording))
    if as_json:
        click.echo(dump_json(totals.to_json(settings.language)))
    else:
        click.echo("\n".join(report_lines(wording)))


def _save(cache: Cache) -> None:
    try:
        cache.save()
    except OSError as error:
        click.echo(f"The next scan will read every log again: {described(error)}", err=True)
