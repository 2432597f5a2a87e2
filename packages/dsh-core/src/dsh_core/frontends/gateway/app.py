"""The gateway's routes, and who may use them."""

import hmac
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ssl import SSLContext

from aiohttp import web

from dsh_core import __version__
from dsh_core.engine import Frontend, Host
from dsh_core.frontends.gateway.client_response import MAX_BODY_BYTES, error_response
from dsh_core.frontends.gateway.exchange import Exchange, Services, log
from dsh_core.frontends.gateway.protocols.relay import error_body
from dsh_core.frontends.gateway.session_index import SessionIndex
from dsh_core.frontends.gateway.upstream import TOKEN_HEADER, Upstream
from dsh_core.frontends.gateway.upstreams import Upstreams
from dsh_core.frontends.gateway.visit import Visit
from dsh_core.frontends.gateway.watchdog import STAGE_SECONDS, Watchdog
from dsh_core.model.errors import InputError
from dsh_core.panel.origin import LOOPBACK, refusal
from dsh_core.panel.web import add_panel

PANEL_PREFIX = "/dsh-plugins"


@dataclass(frozen=True)
class Options:
    upstream: str | None = None
    provider: str | None = None
    """The name of `upstream` in routes and settings. By default, its host and port."""
    token: str | None = None
    idle_seconds: float = 600
    hook_seconds: float = 10
    stage_seconds: float = STAGE_SECONDS
    keep_alive_seconds: float = 5
    named_upstreams: Mapping[str, str] = field(default_factory=dict)
    """URLs by provider name. Each is served under `/NAME`."""
    provider_names: Mapping[str, str] = field(default_factory=dict)
    """For those of `named_upstreams` that have another name in routes and settings."""
    on_visit: Callable[[Visit], None] = lambda _: None
    trust: SSLContext | None = None
    """The certificates that `named_upstreams` are checked with. By default, the system's."""
    agent: str = ""
    """Where there is only one client: its name, if its requests do not give it."""
    cwd: str | None = None
    """And the folder that it works in."""
    panel_apart: bool = False
    """Read sessions for the panel in another process, which makes a plain `Host()` of its own."""


class Gateway:
    def __init__(self, host: Host, options: Options) -> None:
        idle = options.idle_seconds
        self.upstreams = Upstreams(
            None
            if options.upstream is None
            else Upstream(options.upstream, idle, options.provider),
            {
                name: Upstream(url, idle, options.provider_names.get(name, name), options.trust)
                for name, url in options.named_upstreams.items()
            },
        )
        self.watchdog = Watchdog()
        self._host = host
        self._token = options.token
        host.check_required()
        frontend = Frontend(
            "gateway",
            workspace=False,
            autosave=False,
            hook_seconds=options.hook_seconds,
            stage_seconds=options.stage_seconds,
        )
        self._services = Services(
            SessionIndex(host, frontend, options.agent, options.cwd),
            self.watchdog,
            options.keep_alive_seconds,
            options.on_visit,
        )
        self.app = web.Application(client_max_size=MAX_BODY_BYTES)
        self.app.cleanup_ctx.append(self._connected)
        self.panel_path = add_panel(self.app, host, PANEL_PREFIX, apart=options.panel_apart)
        self.app.router.add_route("*", "/{path:(?s:.*)}", self._handle)

    async def _connected(self, _: web.Application) -> AsyncIterator[None]:
        for _path, upstream in self.upstreams:
            await upstream.open()
        yield
        for _path, upstream in self.upstreams:
            await upstream.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if refused := self._refusal(request):
            return _refuse(request, *refused)
        if request.path == "/health":
            plugins = [plugin.name for plugin in self._host.plugins]
            return web.json_response({"status": "ok", "version": __version__, "plugins": plugins})
        if request.headers.get("upgrade", "").lower() == "websocket":
            return _refuse(request, 426, "this gateway speaks plain HTTP, and no WebSocket")
        found = self.upstreams.find(request.rel_url)
        if found is None:
            paths = ", ".join(path for path, _ in self.upstreams)
            return _refuse(request, 404, f"the path must begin with a provider's name: {paths}")
        try:
            if (size := request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
            exchange = Exchange(self._services, request, await request.read(), *found)
        except web.HTTPRequestEntityTooLarge:
            return _refuse(request, 413, f"a request may hold {MAX_BODY_BYTES >> 20} MB at most")
        except web.RequestPayloadError:
            return _refuse(request, 400, "the body does not match its encoding or length")
        except InputError as error:
            return _refuse(request, 400, str(error))
        return await exchange.run()

    def _refusal(self, request: web.Request) -> tuple[int, str] | None:
        hosts = LOOPBACK
        if self._token:
            given = request.headers.get(TOKEN_HEADER, "")
            if not hmac.compare_digest(_as_bytes(given), _as_bytes(self._token)):
                return 401, f"this gateway needs its token in the {TOKEN_HEADER} header"
            with suppress(ValueError):  # Whoever has the token may call us by any name.
                hosts = hosts | {request.url.raw_host or ""}
        reason = refusal(request.headers, hosts)
        return (403, reason) if reason else None


def _refuse(request: web.Request, status: int, reason: str) -> web.Response:
    log.info("%s %s %s: %s", request.method, request.rel_url.raw_path, status, reason)
    return error_response(status, error_body(reason))


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
