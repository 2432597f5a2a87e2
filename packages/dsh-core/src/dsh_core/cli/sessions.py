"""`dsh-plugins sessions`."""

from contextlib import closing
from datetime import UTC, datetime

import click

from dsh_core.api.bill import Spend
from dsh_core.frontends.replay.terminal import Progress, table
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.panel.catalog import Catalog
from dsh_core.panel.figures import Figures
from dsh_core.panel.grouping import Listed
from dsh_core.panel.heading import as_title
from dsh_core.runtime.host import Host

_HEADINGS = ["ID", "UPDATED", "FROM", "ROUTE", "SAVED", "TITLE"]


@click.command("sessions")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def sessions_command(limit: int | None, as_json: bool) -> None:
    """List the stored sessions, newest first, with what the plugins saved in each.

    The saving is an estimate, and below zero for a loss. It is in tokens where a model's prices
    are not known. A branch leaves out what it shares with its origin. A replay of a run that
    is stored more than once has its saving in brackets, and the panel leaves it out of its totals.
    """
    with Host({}) as host, closing(Progress("Counting")) as progress:
        catalog = Catalog(host)
        catalog.refresh()
        sessions = list(catalog.sessions.values())[:limit]
        for done, session in enumerate(sessions):
            progress(done / len(sessions))
            catalog.read(session)
    for session in sessions:
        if session.problem:
            click.echo(f"{session.id} has no figures: {session.problem}", err=True)
    repeats = catalog.grouping.repeats
    if as_json:
        click.echo(dump_json([_to_json(one, repeats.get(one.id)) for one in sessions]))
    elif sessions:
        rows = (_to_row(one, one.id in repeats) for one in sessions)
        click.echo("\n".join(table([_HEADINGS, *rows])))
    else:
        click.echo(f"No session is stored in {host.home}.", err=True)


def _to_json(session: Listed, repeat_of: str | None) -> Json:
    info = session.info
    return {
        "id": session.id,
        "updated": datetime.fromtimestamp(session.saved[1], UTC).isoformat(timespec="seconds"),
        "frontend": info.frontend,
        "agent": session.digest.heading.agent,
        "route": info.route,
        "title": session.digest.heading.title,
        "cwd": info.header.cwd,
        "parent": info.header.parent,
        "repeatOf": repeat_of,
        "figures": None if session.problem else session.digest.figures.to_json(),
    }


def _to_row(session: Listed, is_repeat: bool) -> list[str]:
    heading = session.digest.heading
    when = f"{datetime.fromtimestamp(session.saved[1]):%Y-%m-%d %H:%M}"
    saving = _saving(session.digest.figures)
    saving = f"({saving})" if is_repeat else saving
    title = as_title(heading.title, 60)
    return [session.id, when, session.info.frontend, heading.route, saving, title]


def _saving(figures: Figures) -> str:
    dollars = figures.saved_dollars
    if not figures.steps:
        return ""
    if dollars is None:
        return f"{figures.saved_tokens:,} tokens"
    return ("-" if dollars < 0 else "") + Spend().format(abs(dollars), money=True)
