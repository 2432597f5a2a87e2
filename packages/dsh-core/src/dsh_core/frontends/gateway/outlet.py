"""The response to one client."""

import time

from aiohttp import ClientError, ClientResponse, web

from dsh_core.frontends.gateway.relay import Relay, error_body
from dsh_core.frontends.gateway.upstream import end_to_end
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json

MAX_BODY_BYTES = 64 * 2**20
SESSION_HEADER = "x-dsh-plugins-session"


class Outlet:
    """Every write is awaited, so a slow reader slows the upstream rather than filling memory."""

    def __init__(self, request: web.Request, keep_alive_seconds: float) -> None:
        self.response = web.StreamResponse()
        self.session: str | None = None
        self.status: int | None = None
        self.streaming = self.finished = False
        self._request = request
        self._keep_alive_seconds = keep_alive_seconds
        self._quiet_since: float | None = None

    @property
    def client_left(self) -> bool:
        transport = self._request.transport
        return transport is None or transport.is_closing()

    async def begin(self, upstream: ClientResponse) -> None:
        if not self.streaming:
            self.streaming = True
            self._copy_head(upstream, self.response)
            await self.response.prepare(self._request)

    async def write(self, relay: Relay) -> None:
        """Keep-alives follow the upstream's own data, so a client can still time out a stall."""
        if out := relay.out:
            data = b"".join(out)
            out.clear()
            self._quiet_since = None
            await self.response.write(data)
        elif self.streaming:
            now = time.monotonic()
            self._quiet_since = self._quiet_since or now
            if now - self._quiet_since >= self._keep_alive_seconds:
                self._quiet_since = now
                await self.response.write(relay.keep_alive)

    async def end(self, relay: Relay) -> web.StreamResponse:
        self.finished = True
        await self.response.write_eof(b"".join(relay.out))
        return self.response

    async def pass_on(self, upstream: ClientResponse) -> web.StreamResponse:
        if "content-encoding" not in upstream.headers:
            self.response.content_length = upstream.content_length
        await self.begin(upstream)
        try:
            async for data in upstream.content.iter_any():
                await self.response.write(data)
        except (ClientError, TimeoutError):
            if self.client_left or not self._request.transport:
                raise
            self._request.transport.close()  # A body that was cut must look cut.
        self.finished = True
        return self.response

    def whole(self, upstream: ClientResponse, body: bytes) -> web.Response:
        self._copy_head(upstream, response := web.Response(body=body))
        self.finished = True
        return response

    def refuse(self, status: int, message: str) -> web.Response:
        self.status, self.finished = status, True
        return error_response(status, message)

    def _copy_head(self, upstream: ClientResponse, response: web.StreamResponse) -> None:
        self.status = upstream.status
        response.set_status(upstream.status)
        response.headers.extend(end_to_end(upstream.headers))
        if self.session:
            response.headers[SESSION_HEADER] = self.session


def error_response(status: int, message: str) -> web.Response:
    body = dump_json(error_body(message))
    return web.Response(status=status, body=body, content_type="application/json")


async def read_body(upstream: ClientResponse) -> bytes:
    body = bytearray()
    async for data in upstream.content.iter_any():
        body += data
        if len(body) > MAX_BODY_BYTES:
            raise InputError(f"it is larger than {MAX_BODY_BYTES >> 20} MB")
    return bytes(body)
