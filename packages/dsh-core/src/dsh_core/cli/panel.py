"""`dsh-plugins panel`."""

import socket
import threading
import webbrowser
from pathlib import Path

import click

from dsh_core.cli.garbage import collect_for_serving
from dsh_core.model.errors import InputError
from dsh_core.panel.access import usual_port
from dsh_core.runtime.host import Host


@click.command("panel")
@click.option("--port", type=click.IntRange(0, 65535), help="By default, the same one each time.")
@click.option("--open/--no-open", "open_", default=True, help="Open it in your browser.")
def panel_command(port: int | None, open_: bool) -> None:
    """Show what the plugins saved, the stored sessions and the settings, until Ctrl-C.

    It listens on 127.0.0.1 only. The printed address holds a token, and can be bookmarked.
    """
    try:
        from aiohttp import web
    except ImportError:
        raise InputError("the panel needs aiohttp: install dsh-core's gateway extra") from None
    from dsh_core.panel.web import add_panel

    with Host() as host, _listen(host.home, port) as listener:
        app = web.Application()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}{add_panel(app, host)}"
        click.echo(address)
        if open_:
            # A text browser would otherwise wait here for a server that has not started.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        collect_for_serving()
        web.run_app(app, sock=listener, print=None, access_log=None)


def _listen(home: Path, port: int | None) -> socket.socket:
    usual = usual_port(home)
    try:
        return socket.create_server(("127.0.0.1", usual if port is None else port))
    except OSError:
        if port is not None:
            raise
    click.echo(f"Port {usual} is in use, so this address is for this launch only.", err=True)
    return socket.create_server(("127.0.0.1", 0))
