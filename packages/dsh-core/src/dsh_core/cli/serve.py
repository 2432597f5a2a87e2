"""`dsh-plugins serve`."""

import logging
from importlib.util import find_spec

import click

from dsh_core.cli.garbage import collect_for_serving
from dsh_core.model.errors import InputError

TOKEN_VARIABLE = "DSH_GATEWAY_TOKEN"
MIN_TOKEN_CHARS = 16


@click.command("serve")
@click.option("--upstream", required=True, metavar="URL", help="The provider's base URL.")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True)
@click.option(
    "--host",
    "address",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs a token.",
)
@click.option(
    "--token",
    envvar=TOKEN_VARIABLE,
    show_envvar=True,
    help="What clients must send in the x-dsh-plugins-token header.",
)
@click.option("--provider", help="The provider's name in settings. [default: the upstream's host]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    help="Seconds for which the upstream may stay silent.",
)
def serve_command(
    upstream: str, port: int, address: str, token: str | None, provider: str | None, timeout: float
) -> None:
    """Run the plugins between any OpenAI or Anthropic client and its provider.

    Point the client's base URL at the address that this prints. It keeps using its own key.
    """
    if find_spec("aiohttp") is None:
        raise InputError('the gateway needs aiohttp: install dsh-core with its "gateway" extra')
    from dsh_core.frontends.gateway.app import Gateway, Options
    from dsh_core.frontends.gateway.server import serve
    from dsh_core.panel.origin import LOOPBACK
    from dsh_core.runtime.host import Host

    if address not in LOOPBACK and len(token or "") < MIN_TOKEN_CHARS:
        raise InputError(
            f"listening on {address or 'every address'} needs a token of {MIN_TOKEN_CHARS} "
            f"characters or more, in {TOKEN_VARIABLE} or --token"
        )
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("dsh_core").setLevel(logging.INFO)
    with Host() as host:
        host.resolve().checked()
        gateway = Gateway(host, Options(upstream, provider, token, timeout))

        def announce(url: str) -> None:
            plugins = ", ".join(plugin.name for plugin in host.plugins) or "none"
            click.echo(f"Gateway:  {url} -> {gateway.upstream.base}")
            click.echo(f"Plugins:  {plugins}")
            click.echo(f"Panel:    {url}{gateway.panel_path}")

        collect_for_serving()
        serve(gateway, address, port, announce)
