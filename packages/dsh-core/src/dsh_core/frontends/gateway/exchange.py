"""One client request, from its body to the last frame of its response."""

import logging
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import ClientError, web
from aiohttp import ClientResponse as UpstreamResponse
from yarl import URL

from dsh_core.engine import TurnStoppedError
from dsh_core.frontends.gateway.blocking import StuckError, off_the_loop
from dsh_core.frontends.gateway.client_response import ClientResponse
from dsh_core.frontends.gateway.protocols import PROTOCOLS, WireProtocol
from dsh_core.frontends.gateway.protocols.relay import error_body
from dsh_core.frontends.gateway.protocols.request import MALFORMED, ClientRequest
from dsh_core.frontends.gateway.protocols.resent import RecentBodies
from dsh_core.frontends.gateway.references import References
from dsh_core.frontends.gateway.rounds import Rounds, Sent
from dsh_core.frontends.gateway.session_index import SessionIndex
from dsh_core.frontends.gateway.upstream import Upstream, describe_failure
from dsh_core.frontends.gateway.visit import Visit
from dsh_core.frontends.gateway.watchdog import Watchdog
from dsh_core.model.errors import InputError

_HOLDS_NO_CONVERSATION = re.compile(
    r"/(?:embeddings?|embed|rerank|moderations|audio|images|files|uploads|oauth|show)(?:/|$)"
)
"""Where a POST may go unread while a plugin is required. Any other may ask a model."""
_HOLDS_REPLIES = re.compile(r"/(?:responses/|conversations/|chat/completions(?:/|$))")
"""Where a provider gives its stored replies as it wrote them, with any calls that were denied."""
log = logging.getLogger("dsh_core.gateway")


@dataclass(frozen=True)
class Services:
    index: SessionIndex
    watchdog: Watchdog
    keep_alive_seconds: float
    on_visit: Callable[[Visit], None]
    """Hears of each request that went through the plugins, when it has ended."""
    bodies: RecentBodies = field(default_factory=RecentBodies)


class Exchange:
    """`requested` is the client's URL, without the upstream's name."""

    def __init__(
        self,
        services: Services,
        request: web.Request,
        body: bytes,
        upstream: Upstream,
        requested: URL,
    ) -> None:
        self._services = services
        self._http = request
        self._body = body
        self._upstream = upstream
        self._target = upstream.target(requested)
        self._path = requested.path.rstrip("/")
        self._client = ClientResponse(request, services.keep_alive_seconds)
        self._references = References(
            services.index, upstream.base, request.headers, requested.query_string
        )
        self._visit: Visit | None = None
        self._rounds: Rounds | None = None
        self._notes: list[str] = []
        """For the log."""

    async def run(self) -> web.StreamResponse:
        started = time.monotonic()
        client = self._client
        try:
            return await self._respond()
        except (ClientError, ConnectionError, TimeoutError, InputError, StuckError) as error:
            if client.has_left:
                return client.response
            if isinstance(error, StuckError):
                self._visit = None
            problem = str(error) if isinstance(error, StuckError) else describe_failure(error)
            self._notes.append(problem)
            if client.streaming and self._rounds:
                return await self._rounds.break_off(error_body(problem), self._visit is not None)
            if self._visit:
                self._visit.note_unreachable(problem)
            return client.refuse(
                504 if isinstance(error, TimeoutError) else 502, error_body(problem)
            )
        finally:
            await self._close()
            self._log(time.monotonic() - started)
            if self._visit:
                self._services.on_visit(self._visit)

    async def _respond(self) -> web.StreamResponse:
        is_post = self._http.method == "POST"
        protocol = next((p for p in PROTOCOLS if is_post and p.matches(self._path)), None)
        if protocol is None:
            return await self._pass_through(self._body, self._why_unchecked())
        try:
            first = await off_the_loop(lambda: self._begin(protocol))
        except TurnStoppedError as stop:
            assert self._rounds
            return await self._rounds.tell(stop)
        except Exception as error:
            # Whatever goes wrong here, the request still reaches the provider.
            if not isinstance(error, InputError | StuckError):
                log.exception("the plugins were skipped for one request")
            if isinstance(error, StuckError):
                self._visit = None  # Its thread still has the session.
            await self._close()
            reason = str(error) if isinstance(error, InputError | StuckError) else "of a fault"
            recall = self._references.histories
            body = await off_the_loop(lambda: protocol.passed_through(self._body, recall))
            return await self._pass_through(body, reason)
        assert self._rounds
        return await self._rounds.play(first)

    def _why_unchecked(self) -> str:
        """For a request in no protocol of ours. Nothing if it needs no check."""
        if self._http.method != "DELETE" and _HOLDS_REPLIES.search(self._path):
            return "it asks for what the provider has stored"
        is_harmless = not self._body or _HOLDS_NO_CONVERSATION.search(self._path)
        return "" if is_harmless else "its protocol is unknown"

    def _begin(self, protocol: WireProtocol) -> Sent:
        services = self._services
        request = self._parse(protocol)
        visit = self._visit = Visit(services.index, request, self._upstream.provider, self._target)
        self._rounds = Rounds(
            visit,
            self._references,
            protocol.relay(request),
            self._client,
            self._send,
            services.watchdog,
            self._upstream.idle_seconds,
            self._notes,
        )
        visit.open()
        self._client.session = visit.session_id
        return self._rounds.next_request()

    def _parse(self, protocol: WireProtocol) -> ClientRequest:
        try:
            body = self._services.bodies.load(self._body, self._path)
            request = protocol.parse(self._path, body, self._http.headers)
        except MALFORMED:
            raise InputError("its messages have an unknown form") from None
        if len(request.entries) <= request.prompt_length:
            raise InputError("it has no messages")
        host = self._services.index.host
        may_redact = host.has_hook("tool_result") and host.has_required_plugin()
        if may_redact and request.has_unread_results:
            raise InputError("it has the output of a built-in or asynchronous tool")
        return request

    async def _send(self, body: bytes | None) -> UpstreamResponse:
        """Without a `body`, the client's own."""
        http = self._http
        upstream = self._upstream
        return await upstream.send(http.method, self._target, http.headers, body or self._body)

    async def _pass_through(self, body: bytes, reason: str) -> web.StreamResponse:
        """`reason` says why the plugins cannot work on a request that is meant for a model."""
        is_required = await off_the_loop(self._services.index.host.has_required_plugin)
        if reason and is_required:
            self._notes.append(f"refused: {reason}")
            refusal = error_body(
                f"a required plugin cannot check this request: {reason}", "invalid_request_error"
            )
            if b'"thread"' in body:  # Anthropic's clients then go on without threads.
                refusal["error"]["details"] = {"error_code": "thread_unsupported_request"}
            return self._client.refuse(400, refusal)
        self._notes.append(f"passed through: {reason}" if reason else "passed through")
        if body is not self._body:
            self._notes.append("allowed for the plugins' earlier changes")
        async with await self._send(body) as upstream:
            return await self._client.pass_on(upstream)

    async def _close(self) -> None:
        if self._visit and self._visit.is_open:
            with suppress(StuckError):
                await off_the_loop(self._visit.close)

    def _log(self, seconds: float) -> None:
        """Names and counts only: never a header, a query or anyone's text."""
        client = self._client
        activities = self._visit.activities if self._visit else []
        done = Counter(f"{a.plugin} {a.kind}" for a in activities if not a.is_request)
        done.update(self._notes + ([] if client.finished else ["the client left"]))
        notes = [what if count == 1 else f"{what} x{count}" for what, count in done.items()]
        path = self._http.rel_url.raw_path
        head = f"{self._http.method} {path} {client.status or '-'} {seconds:.2f}s"
        place = f"{head} {client.session}" if client.session else head
        log.info("%s: %s", place, ", ".join(notes) or "unchanged")
