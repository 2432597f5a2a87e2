"""Serves the panel with aiohttp, behind a token made for this launch."""

import asyncio
import secrets
from collections.abc import Collection

from aiohttp import web

from dsh_core.panel.api import MAX_BODY_BYTES, Answer, Api, Call, failure, rule_paths
from dsh_core.panel.assets import page
from dsh_core.panel.origin import LOOPBACK, refusal
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.storage.database import as_key


def add_panel(
    app: web.Application, host: Host, prefix: str = "", allowed_hosts: Collection[str] = LOOPBACK
) -> str:
    """Add the routes, each with its own checks. Returns the page's path, with the token."""
    api, token, prefix = Api(host), secrets.token_urlsafe(24), prefix.rstrip("/")

    def home() -> Answer:
        data = {"language": host.resolve().values[CORE].language}
        return Answer(200, page("standalone.js", "dsh-plugins", data), "text/html")

    async def answer(request: web.Request) -> Answer:
        if reason := refusal(request.headers, allowed_hosts):
            return failure(403, reason)
        # Not a cookie, which the browser would also send to every other port of this machine.
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(as_key(request.query.get("token", bearer)), as_key(token)):
            return failure(401, "open the address that dsh-plugins printed when it started")
        if request.path == f"{prefix}/":
            return await asyncio.to_thread(home)
        body = bytearray()
        async for piece in request.content.iter_any():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                return failure(413, f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB")
        path = f"/{request.match_info['rest']}" if request.match_info else request.path
        call = Call(request.method, path, dict(request.query), bytes(body))
        return await asyncio.to_thread(api.answer, call)

    async def handle(request: web.Request) -> web.Response:
        result = await answer(request)
        return web.Response(status=result.status, body=result.body, headers=result.headers)

    # All of the prefix, so that the gateway never passes a mistyped address and its token on.
    for path in (*rule_paths(host), f"{prefix}/{{rest:.*}}", *([prefix] if prefix else ())):
        app.router.add_route("*", path, handle)
    return f"{prefix}/?token={token}"
