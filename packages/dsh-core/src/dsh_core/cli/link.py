"""`dsh-plugins link` and `unlink`."""

import sys
from contextlib import redirect_stdout

import click

from dsh_core.engine import Host
from dsh_core.frontends.bridge.install import link, patch_path, unlink
from dsh_core.storage.home import dsh_home, plugins_home


@click.command("link")
@click.option("--profile", metavar="NAME", help="Serve this DSH profile only, not all of them.")
def link_command(profile: str | None) -> None:
    """Add the plugins to the DSH at $DSH_HOME.

    Run it again after you upgrade dsh-core or move its Python environment.
    """
    # Loading the plugins notes which are required, for a DSH that cannot start Python.
    with redirect_stdout(sys.stderr):
        Host().close()
    profiles = link(dsh_home(), plugins_home(), profile)
    for name in profiles:
        served = "every profile" if name is None else f"the profile {name}"
        click.echo(f"Linked for {served} in {patch_path(dsh_home(), name)}")
    if profile is not None and profile not in profiles:
        click.echo(f"To serve only {profile}, run `dsh-plugins unlink` first.")
    click.echo("Restart DSH, then run `dsh-plugins doctor` to see that it has loaded the plugins.")


@click.command("unlink")
def unlink_command() -> None:
    """Remove the plugins from every profile of the DSH at $DSH_HOME.

    Settings and stored sessions stay.
    """
    paths = unlink(dsh_home(), plugins_home())
    for path in paths:
        click.echo(f"Unlinked from {path}")
    if not paths:
        click.echo(f"Nothing was linked in {dsh_home()}")
