"""`dsh-plugins serve`."""

import logging
import re
from collections.abc import Sequence
from importlib.util import find_spec

import click

from dsh_core.cli.garbage import collect_for_serving
from dsh_core.model.errors import InputError

TOKEN_VARIABLE = "DSH_GATEWAY_TOKEN"
MIN_TOKEN_CHARS = 16
_NAMED = re.compile(r"([^/=]*)=(.*)", re.DOTALL)


@click.command("serve")
@click.option(
    "--upstream",
    "upstreams",
    multiple=True,
    metavar="[NAME=]URL",
    help="A provider's base URL. With a name it is served under /NAME, and can be repeated. "
    "[default: the setting core.upstreams]",
)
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
@click.option(
    "--provider",
    help="The name in settings of an upstream that has none. [default: its host and port]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    help="Seconds for which the upstream may stay silent.",
)
def serve_command(
    upstreams: tuple[str, ...],
    port: int,
    address: str,
    token: str | None,
    provider: str | None,
    timeout: float,
) -> None:
    """Run the plugins between any OpenAI or Anthropic client and its provider.

    Point the client's base URL at the address that this prints. It keeps using its own key.
    """
    require_gateway_extra()
    from dsh_core.frontends.gateway.app import Gateway, Options
    from dsh_core.frontends.gateway.server import serve
    from dsh_core.panel.origin import LOOPBACK
    from dsh_core.runtime.host import Host
    from dsh_core.runtime.plugins.discovery import CORE

    if address not in LOOPBACK and len(token or "") < MIN_TOKEN_CHARS:
        raise InputError(
            f"listening on {address or 'every address'} needs a token of {MIN_TOKEN_CHARS} "
            f"characters or more, in {TOKEN_VARIABLE} or --token"
        )
    log_requests()
    with Host() as host:
        settings = host.resolve()
        settings.checked()
        unnamed, named = _by_name(upstreams)
        if not upstreams:
            named = settings.values[CORE].upstreams
        if unnamed is None and not named:
            raise InputError("name a provider, with --upstream URL or the setting core.upstreams")
        if unnamed is None and provider:
            raise InputError("--provider is for an upstream without a name, and there is none")
        options = Options(
            unnamed, provider, token, timeout, named_upstreams=named, panel_apart=True
        )
        gateway = Gateway(host, options)

        def announce(url: str) -> None:
            plugins = ", ".join(plugin.name for plugin in host.plugins) or "none"
            for path, upstream in gateway.upstreams:
                click.echo(f"Gateway:  {url}{path} -> {upstream.base}")
            click.echo(f"Plugins:  {plugins}")
            click.echo(f"Panel:    {url}{gateway.panel_path}")

        collect_for_serving()
        serve(gateway, address, port, announce)


def log_requests() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("dsh_core").setLevel(logging.INFO)


def require_gateway_extra() -> None:
    if find_spec("aiohttp") is None:
        raise InputError('the gateway needs aiohttp: install dsh-core with its "gateway" extra')


def _by_name(upstreams: Sequence[str]) -> tuple[str | None, dict[str, str]]:
    """The upstream that has no name, and the others."""
    urls: dict[str | None, str] = {}
    for upstream in upstreams:
        match = _NAMED.fullmatch(upstream)
        name, url = (match[1].strip(), match[2]) if match else (None, upstream)
        if name in urls:
            which = "have no name: write NAME=URL" if name is None else f"are named {name}"
            raise InputError(f"two upstreams {which}")
        urls[name] = url
    return urls.get(None), {name: url for name, url in urls.items() if name is not None}
