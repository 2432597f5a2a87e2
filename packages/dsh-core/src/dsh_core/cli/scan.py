"""`dsh-plugins scan`."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path

import click

from dsh_core.cli.garbage import collect_rarely
from dsh_core.frontends.replay.recordings import recent_logs
from dsh_core.frontends.replay.scan import Scan
from dsh_core.frontends.replay.terminal import Progress, harmless
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json
from dsh_core.runtime.host import Host


@click.command("scan")
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many of the newest sessions to read.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def scan_command(folder: Path | None, limit: int, as_json: bool) -> None:
    """Replay recent DSH sessions, and show for each route the faults found, the cost that would
    be saved and the settings worth changing. Nothing is stored.

    FOLDER is a DSH home or a folder of its sessions. The default is $DSH_HOME.
    """
    logs = recent_logs(folder)[:limit]
    with redirect_stdout(sys.stderr), Host() as host, closing(Progress("Scanning")) as progress:
        language = host.resolve().checked().language
        collect_rarely()
        scan = Scan(host)
        scan.read(logs, progress)
    for line in (*(f"Skipped {reason}" for reason in scan.skipped), *scan.notes):
        click.echo(harmless(line), err=True)
    if not scan.sessions:
        raise InputError("no session could be read")
    click.echo(dump_json(scan.to_json(language)) if as_json else "\n".join(scan.lines(language)))
