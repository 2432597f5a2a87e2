"""`dsh-plugins sessions`."""

from datetime import UTC, datetime

import click

from dsh_core.frontends.replay.terminal import table
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.text import clip
from dsh_core.storage.home import plugins_home
from dsh_core.storage.sessions import SessionInfo
from dsh_core.storage.store import Store


@click.command("sessions")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def sessions_command(limit: int | None, as_json: bool) -> None:
    """List the stored sessions, newest first."""
    store = Store(plugins_home())
    try:
        sessions = store.sessions.recent(limit or -1) if store.exists else []
    finally:
        store.close()
    if as_json:
        click.echo(dump_json([_to_json(info, updated) for info, updated in sessions]))
    elif sessions:
        rows = [_to_row(info, updated) for info, updated in sessions]
        click.echo("\n".join(table([["ID", "UPDATED", "FROM", "ROUTE", "TITLE"], *rows])))
    else:
        click.echo(f"No session is stored in {store.path.parent}.", err=True)


def _to_json(info: SessionInfo, updated: float) -> Json:
    return {
        "id": info.header.id,
        "updated": datetime.fromtimestamp(updated, UTC).isoformat(timespec="seconds"),
        "frontend": info.frontend,
        "route": info.route,
        "title": info.title,
        "cwd": info.header.cwd,
        "parent": info.header.parent,
    }


def _to_row(info: SessionInfo, updated: float) -> list[str]:
    when = f"{datetime.fromtimestamp(updated):%Y-%m-%d %H:%M}"
    return [info.header.id, when, info.frontend, str(info.route or ""), clip(info.title, 48)]
