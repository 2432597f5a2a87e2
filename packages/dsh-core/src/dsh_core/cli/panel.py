"""`dsh-plugins panel`."""

import socket
import threading
import webbrowser

import click

from dsh_core.model.errors import InputError
from dsh_core.runtime.host import Host


@click.command("panel")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@click.option("--open/--no-open", "open_", default=True, help="Open it in your browser.")
def panel_command(port: int, open_: bool) -> None:
    """Show the settings and the stored sessions in a browser, until Ctrl-C.

    It listens on 127.0.0.1 only. The printed address holds a token for this launch.
    """
    try:
        from aiohttp import web
    except ImportError:
        raise InputError("the panel needs aiohttp: install dsh-core's gateway extra") from None
    from dsh_core.panel.web import add_panel

    with Host() as host, socket.create_server(("127.0.0.1", port)) as listener:
        app = web.Application()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}{add_panel(app, host)}"
        click.echo(address)
        if open_:
            # A text browser would otherwise wait here for a server that has not started.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        web.run_app(app, sock=listener, print=None, access_log=None)
