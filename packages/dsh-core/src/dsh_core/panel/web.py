"""Serves the panel with aiohttp, behind a token."""

import asyncio
from typing import TYPE_CHECKING

from aiohttp import web

from dsh_core.api.words import Words
from dsh_core.panel.access import Tokens, is_own_connection
from dsh_core.panel.assets import page, refusal_page
from dsh_core.panel.calls import MAX_BODY_BYTES, Answer, Call, failure, rule_paths
from dsh_core.panel.origin import refusal
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE

if TYPE_CHECKING:
    from dsh_core.panel.api import Api
    from dsh_core.panel.reader_process import ReaderProcess

_SIGN_IN = Words(
    "This address has no valid token. Open the one that dsh-plugins printed when it started.",
    "此地址没有有效的令牌。请打开 dsh-plugins 启动时打印的地址。",
)


class _Routes:
    """Loaded on first use, since most gateways never show their panel."""

    def __init__(self, host: Host, apart: bool) -> None:
        self._host = host
        self._apart = apart
        self._loaded: tuple[Api, ReaderProcess] | None = None

    async def answer(self, call: Call) -> Answer:
        if self._loaded is None:
            from dsh_core.panel.api import Api
            from dsh_core.panel.reader_process import ReaderProcess

            self._loaded = Api(self._host), ReaderProcess(self._host.home)
        api, reader = self._loaded
        if self._apart and call.path in api.slow_paths:
            return await reader.answer(call)
        return await asyncio.to_thread(api.answer, call)

    async def close(self) -> None:
        if self._loaded:
            await self._loaded[1].close()


def add_panel(app: web.Application, host: Host, prefix: str = "", *, apart: bool = False) -> str:
    """Add the routes, each with its own checks. Returns the page's path, with the token.

    With `apart`, a `ReaderProcess` reads the sessions, so `host` must be a plain `Host()`.
    """
    routes = _Routes(host, apart)
    app.on_cleanup.append(lambda _: routes.close())
    tokens = Tokens(host.home)
    prefix = prefix.rstrip("/")

    def home() -> Answer:
        data = {"language": host.resolve().values[CORE].language}
        return Answer(200, page("standalone.js", "dsh-plugins", data), "text/html")

    async def answer(request: web.Request) -> Answer:
        if reason := refusal(request.headers):
            return failure(403, reason)
        if not await _is_signed_in(request, tokens):
            if "text/html" in request.headers.get("Accept", ""):
                return Answer(401, refusal_page(_SIGN_IN), "text/html")
            return failure(401, _SIGN_IN.say(request.query.get("language", "en")))
        if request.path == f"{prefix}/":
            return await asyncio.to_thread(home)
        body = bytearray()
        async for piece in request.content.iter_any():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                return failure(413, f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        path = f"/{request.match_info['rest']}" if request.match_info else request.path
        call = Call(request.method, path, dict(request.query), bytes(body))
        return await routes.answer(call)

    async def handle(request: web.Request) -> web.Response:
        result = await answer(request)
        return web.Response(status=result.status, body=result.body, headers=result.headers)

    # All of the prefix, so that the gateway never passes a mistyped address and its token on.
    for path in (*rule_paths(host), f"{prefix}/{{rest:.*}}", *([prefix] if prefix else ())):
        app.router.add_route("*", path, handle)
    return f"{prefix}/?token={tokens.current}"


async def _is_signed_in(request: web.Request, tokens: Tokens) -> bool:
    # Not a cookie, which the browser would also send to every other port of this machine.
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    token = request.query.get("token", bearer)
    if tokens.is_current(token):
        return True
    if not (tokens.is_of_this_home(token) and request.transport):
        return False
    client, server = (request.transport.get_extra_info(end) for end in ("peername", "sockname"))
    return await asyncio.to_thread(is_own_connection, client[:2], server[:2])
