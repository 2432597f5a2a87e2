"""`dsh-plugins prune`."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import click

from dsh_core.frontends.replay.terminal import one_line, table
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.text import clip
from dsh_core.storage.home import plugins_home
from dsh_core.storage.pruning import Plan, plan_pruning, prune
from dsh_core.storage.store import Store

DEFAULT_DAYS = 30
_DAY_SECONDS = 86_400


@click.command("prune")
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0),
    metavar="DAYS",
    help=f"Sessions not used for this long. [default: {DEFAULT_DAYS}, or any age with --session]",
)
@click.option("--session", "only", multiple=True, metavar="ID", help="Only this one. Repeatable.")
@click.option("--yes", "-y", is_flag=True, help="Remove them. Without it, nothing is changed.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the path of every file.")
def prune_command(days: float | None, only: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Show which old sessions would go; with --yes, remove them.

    A session goes with its settings and the files that plugins wrote for it: archives, rescued
    reasoning and handoffs. What a kept session needs stays, and so does a file edited since. DSH's
    own logs are not touched.
    """
    if days is None and not only:
        days = DEFAULT_DAYS
    before = math.inf if days is None else time.time() - days * _DAY_SECONDS
    store = Store(plugins_home())
    try:
        if not store.exists and only:
            raise click.ClickException(f"no session is stored in {store.path.parent}")
        plan = (prune if yes else plan_pruning)(store, before, only) if store.exists else Plan()
    finally:
        store.close()
    click.echo(dump_json(_to_json(plan, yes)) if as_json else "\n".join(_to_lines(plan, yes)))
    if plan.problems:
        problems = "\n".join(map(one_line, plan.problems))
        raise click.ClickException(
            f"not everything was reclaimed; another run will try again:\n{problems}"
        )


def _to_json(plan: Plan, removed: bool) -> Json:
    return {
        "removed": removed,
        "sessions": [session.info.header.id for session in plan.sessions],
        "files": list(map(str, plan.files)),
        "bytes": _size(plan),
        "neededSessions": plan.needed,
        "baseSessions": plan.bases,
        "sharedFiles": list(map(str, plan.shared_files)),
        "changedFiles": list(map(str, plan.changed_files)),
    }


def _to_lines(plan: Plan, removed: bool) -> Iterator[str]:
    rows = [
        [
            session.info.header.id,
            f"{datetime.fromtimestamp(session.updated):%Y-%m-%d}",
            clip(session.info.title, 48),
            _megabytes(session.size),
        ]
        for session in plan.sessions
    ]
    if rows:
        yield from table([["ID", "UPDATED", "TITLE", "SIZE"], *rows], numeric_from=3)
    for folder, count in Counter(path.parent for path in plan.files).items():
        yield one_line(f"{_count(count, 'file')} in {folder}")
    for name, kept in plan.needed.items():
        yield one_line(f"Keeping {name}: the session {kept} builds on it.")
    if plan.bases:
        options = " ".join(f"--session {name}" for name in plan.bases)
        yield one_line(f"The text from before a fork stays. To remove that too, add: {options}")
    if plan.shared_files:
        yield f"Keeping {_count(len(plan.shared_files), 'file')} that other sessions use."
    for path in plan.changed_files:
        yield one_line(f"Keeping {path}: it has changed since its session last ran.")
    what = f"{_count(len(plan.sessions), 'session')} and {_count(len(plan.files), 'file')}"
    if not plan.sessions and not plan.files:
        yield "Nothing to remove."
    elif removed:
        yield f"Removed {what}, {_megabytes(_size(plan))}."
    else:
        yield f"Would remove {what}, {_megabytes(_size(plan))}. Add --yes to do so."


def _size(plan: Plan) -> int:
    return sum(session.size for session in plan.sessions) + sum(plan.files.values())


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.2f} MB"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
