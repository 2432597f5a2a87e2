"""The response to one client."""

import time

from aiohttp import ClientError, web
from aiohttp import ClientResponse as UpstreamResponse

from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.upstream import end_to_end
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json

MAX_BODY_BYTES = 64 * 2**20
SESSION_HEADER = "x-dsh-plugins-session"


class ClientResponse:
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
    def has_left(self) -> bool:
        transport = self._request.transport
        return transport is None or transport.is_closing()

    async def begin(self, upstream: UpstreamResponse | None) -> None:
        """Without `upstream`, for a stream that the gateway writes itself."""
        if not self.streaming:
            self.streaming = True
            self._copy_head(upstream, self.response, "text/event-stream")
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

    async def pass_on(self, upstream: UpstreamResponse) -> web.StreamResponse:
        if "content-encoding" not in upstream.headers:
            self.response.content_length = upstream.content_length
        await self.begin(upstream)
        try:
            async for data in upstream.content.iter_any():
                await self.response.write(data)
        except (ClientError, TimeoutError):
            if self.has_left or not self._request.transport:
                raise
            self._request.transport.close()  # A body that was cut must look cut.
        self.finished = True
        return self.response

    def whole(self, upstream: UpstreamResponse | None, body: bytes) -> web.Response:
        response = web.Response(body=body)
        self._copy_head(upstream, response, "application/json")
        self.finished = True
        return response

    def refuse(self, status: int, error: Json) -> web.Response:
        self.status = status
        self.finished = True
        return error_response(status, error)

    def _copy_head(
        self, upstream: UpstreamResponse | None, response: web.StreamResponse, own_type: str
    ) -> None:
        self.status = 200 if upstream is None else upstream.status
        response.set_status(self.status)
        if upstream is None:
            response.content_type = own_type
        else:
            response.headers.extend(end_to_end(upstream.headers))
        if self.session:
            response.headers[SESSION_HEADER] = self.session


def error_response(status: int, error: Json) -> web.Response:
    body = dump_json(error)
    return web.Response(status=status, body=body, content_type="application/json")


async def read_body(upstream: UpstreamResponse) -> bytes:
    body = bytearray()
    async for data in upstream.content.iter_any():
        body += data
        if len(body) > MAX_BODY_BYTES:
            raise InputError(f"it is larger than {MAX_BODY_BYTES >> 20} MB")
    return bytes(body)
