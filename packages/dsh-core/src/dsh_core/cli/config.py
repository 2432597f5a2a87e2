"""`dsh-plugins config`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from dsh_core.model.jsonio import Json, dump_json
from dsh_core.runtime.host import Host
from dsh_core.runtime.settings.importing import read_original_settings
from dsh_core.runtime.settings.spelling import find_name
from dsh_core.runtime.settings.values import display_key
from dsh_core.storage.overrides import GLOBAL, scope_of

_Command = TypeVar("_Command", bound=Callable[..., None])


def _scoped(command: _Command) -> _Command:
    session = click.option("--session", metavar="ID", help="For one session and its subagents.")
    provider = click.option("--provider", metavar="ID", help="For one provider.")
    return session(provider(command))


def _scope(session: str | None, provider: str | None) -> str:
    if session is not None and provider is not None:
        raise click.UsageError("give --session or --provider, not both")
    if "" in (session, provider):
        raise click.UsageError("--session and --provider need an id")
    return scope_of(session=session, provider=provider)


@click.group("config")
def config_command() -> None:
    """Show, change or import settings. Changes apply at the next step."""


@config_command.command()
@click.argument("name", required=False)
@_scoped
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def show(name: str | None, session: str | None, provider: str | None, as_json: bool) -> None:
    """Show values and where each comes from. NAME is a plugin, or NAMESPACE.KEY."""
    with Host() as host:
        rows = _rows(host, session, provider)
        if name and (namespace := find_name(name, host.settings.models)):
            rows = {key: row for key, row in rows.items() if key.startswith(f"{namespace}.")}
        elif name:
            key = _dotted(*host.settings.locate(name))
            rows = {key: rows[key]}
        resolved = host.resolve(session=session, provider=provider)
    for warning in resolved.warnings:
        click.echo(f"Warning: {warning}", err=True)
    resolved.checked()
    if as_json:
        click.echo(dump_json(rows))
    else:
        _print(rows)


@config_command.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("assignments", nargs=-1, required=True, metavar="NAMESPACE.KEY=VALUE...")
@_scoped
def set_(assignments: tuple[str, ...], session: str | None, provider: str | None) -> None:
    """Save values, given as NAMESPACE.KEY=VALUE or NAMESPACE.KEY VALUE.

    Write lists as YAML or JSON. settings.yaml is never rewritten.
    """
    scope = _scope(session, provider)
    if len(assignments) == 2 and "=" not in assignments[0]:
        assignments = ("=".join(assignments),)
    with Host() as host:
        values = host.settings.parse(assignments)
        host.settings.save_all(scope, values)
        rows = _rows(host, session, provider)
    changed = {key: rows[key] for key in (_dotted(n, f) for n in values for f in values[n])}
    _print(changed)
    for key, row in changed.items():
        if row["origin"] != ("saved" if scope == GLOBAL else scope):
            click.echo(f"Warning: {key} was saved, but {row['origin']} outranks it.", err=True)


@config_command.command()
@click.argument("name", metavar="NAMESPACE[.KEY]")
@_scoped
def unset(name: str, session: str | None, provider: str | None) -> None:
    """Remove a saved value, or all of a plugin's."""
    scope = _scope(session, provider)
    with Host() as host:
        whole = find_name(name, host.settings.models)
        namespace, field = (whole, None) if whole else host.settings.locate(name)
        if not host.store.overrides.remove(scope, namespace, field):
            click.echo(f"Nothing was saved for {name} ({scope}).", err=True)
        if field:
            key = _dotted(namespace, field)
            _print({key: _rows(host, session, provider)[key]})


@config_command.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Only show what would be saved.")
def import_(file: Path, dry_run: bool) -> None:
    """Bring over what you changed in the JavaScript originals' settings.

    FILE is a plugin's own <name>.json, a cordis.patch.yml, or DSH's old settings.yaml.
    """
    with Host() as host:
        found, skipped = read_original_settings(file, host.plugins)
        changes: dict[str, dict[str, Json]] = {}
        for scope, namespace, field, value in found:
            changes.setdefault(scope, {}).setdefault(namespace, {})[field] = value
        if changes and not dry_run:
            with host.store.database.transaction():  # All of them or, after a clash, none.
                for scope, values in changes.items():
                    host.settings.save_all(scope, values)
    for scope, namespace, field, value in found:
        click.echo(f"{_dotted(namespace, field)} = {_shown(value)}  ({scope})")
    for note in skipped:
        click.echo(f"Skipped {note}", err=True)
    if not found:
        click.echo("Nothing there differs from the originals' defaults.", err=True)


def _rows(host: Host, session: str | None, provider: str | None) -> dict[str, Json]:
    resolved = host.resolve(session=session, provider=provider)
    return {
        _dotted(namespace, field): {"value": value, "origin": resolved.origins[namespace][field]}
        for namespace, settings in resolved.values.items()
        for field, value in settings.model_dump(mode="json").items()
    }


def _dotted(namespace: str, field: str) -> str:
    return f"{namespace}.{display_key(field)}"


def _shown(value: Any) -> str:
    return dump_json(value).decode()


def _print(rows: dict[str, Json]) -> None:
    lines = {key: f"{key} = {_shown(row['value'])}" for key, row in rows.items()}
    width = min(max(map(len, lines.values()), default=0), 72)
    for key, line in lines.items():
        click.echo(f"{line:{width}}  ({rows[key]['origin']})")
