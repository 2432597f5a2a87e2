"""`dsh-plugins list`."""

import click

from dsh_core.model.jsonio import Json, dump_json
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.required import is_required


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_command(as_json: bool) -> None:
    """List the installed plugins, and say why any is inactive."""
    rows: list[Json] = []
    notes: dict[str, str] = {}
    with Host() as host:
        settings = host.resolve().checked()
        for plugin in host.plugins:
            enabled = settings.values[plugin.name].enabled
            rows.append({"name": plugin.name, "version": plugin.version, "active": enabled})
            if not enabled:
                origin = settings.origins[plugin.name]["enabled"]
                rows[-1]["reason"] = f"enabled is false ({origin})"
            if plugin.spec.required:
                rows[-1]["required"] = True
            if plugin.spec.about:
                notes[plugin.name] = plugin.spec.about.say(settings.language)
        for off in host.inactive:
            rows.append({"name": off.name, "version": off.version, "active": False})
            rows[-1]["reason"] = off.reason
            if is_required(host.home, off):
                rows[-1]["required"] = True
    rows.sort(key=lambda row: row["name"])
    if as_json:
        click.echo(dump_json(rows))
        return
    if not rows:
        click.echo("No plugin is installed in this Python environment.", err=True)
    width = max((len(row["name"]) for row in rows), default=0)
    for row in rows:
        note = notes.get(row["name"], "") if row["active"] else f"inactive: {row['reason']}"
        if row.get("required"):
            note = f"(required) {note}"
        click.echo(f"{row['name']:{width}}  {row['version']}  {note}".rstrip())
