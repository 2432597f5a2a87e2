"""One client request, from its body to the last frame of its response."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass

from aiohttp import ClientError, ClientResponse, web

from dsh_core.formats.sse import EventReader
from dsh_core.frontends.gateway.containment import Watchdog, Workers
from dsh_core.frontends.gateway.intake import Intake
from dsh_core.frontends.gateway.ledger import Ledger
from dsh_core.frontends.gateway.outlet import Outlet, read_body
from dsh_core.frontends.gateway.relay import error_body
from dsh_core.frontends.gateway.rounds import Rounds
from dsh_core.frontends.gateway.turn import Round
from dsh_core.frontends.gateway.upstream import SilenceWatch, Upstream, describe_failure
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json

_LINGER_SECONDS = 0.1
log = logging.getLogger("dsh_core.gateway")


@dataclass(frozen=True)
class Services:
    upstream: Upstream
    ledger: Ledger
    workers: Workers
    watchdog: Watchdog
    provider: str
    keep_alive_seconds: float


class Exchange:
    def __init__(self, services: Services, request: web.Request, body: bytes, target: str) -> None:
        self._services, self._request, self._body, self._target = services, request, body, target
        self._outlet = Outlet(request, services.keep_alive_seconds)
        self._rounds = Rounds(services.workers)
        self._intake = Intake(request, body, target, services.ledger, services.provider)
        self._relay = self._intake.relay(services.watchdog)

    async def run(self) -> web.StreamResponse:
        started, outlet = time.monotonic(), self._outlet
        try:
            outcome: Round | web.StreamResponse = await self._rounds.first(self._intake)
            if (turn := self._rounds.turn) and turn.is_open:
                outlet.session = turn.session.id
            while isinstance(outcome, Round):
                outcome = await self._play(outcome)
            return outcome
        except (ClientError, ConnectionError, TimeoutError, InputError) as error:
            if outlet.client_left:
                return outlet.response
            self._rounds.notes.append(problem := describe_failure(error))
            if outlet.streaming:
                return await self._break_off(error_body(problem))
            return outlet.refuse(504 if isinstance(error, TimeoutError) else 502, problem)
        finally:
            await self._rounds.close()
            self._log(time.monotonic() - started)

    async def _play(self, round_: Round) -> Round | web.StreamResponse:
        """One upstream reply. Returns the next round, or else the finished response."""
        request, outlet = self._request, self._outlet
        if round_.pipeline:
            self._relay.begin(round_.pipeline, round_.own_tools, round_.one_text)
        async with await self._services.upstream.send(
            request.method, self._target, request.headers, round_.body or self._body
        ) as upstream:
            readable = round_.pipeline and upstream.status == 200
            if readable and upstream.content_type == "text/event-stream":
                return await self._stream(round_, upstream)
            if outlet.streaming:
                return await self._break_off(await _error_of(upstream))
            if readable:
                return await self._whole(round_, upstream)
            await self._rounds.close()  # A retry may follow at once.
            return await outlet.pass_on(upstream)

    async def _stream(self, round_: Round, upstream: ClientResponse) -> Round | web.StreamResponse:
        relay, outlet = self._relay, self._outlet
        await outlet.begin(upstream)
        try:
            await self._read_events(upstream)
            chunks = relay.closing()
        except (ClientError, TimeoutError):
            # After the finish, only the usage and the last frame can have been lost.
            if outlet.client_left or not (chunks := relay.closing()):
                raise
        if not (finish := _finish_of(chunks)):
            problem = "the upstream's reply ended without a finish"
            self._rounds.notes.append("passed through" if relay.unreadable else problem)
            return await self._break_off(error_body(problem))
        outcome = await self._rounds.after(round_, relay, chunks, finish)
        if isinstance(outcome, Round):
            await outlet.write(relay)
            return outcome
        relay.end(outcome)
        return await outlet.end(relay)

    async def _read_events(self, upstream: ClientResponse) -> None:
        relay, reader, content = self._relay, EventReader(), upstream.content
        with closing(SilenceWatch(upstream, self._services.upstream.idle_seconds)) as silence:
            while not relay.ended:
                silence.ticks = 0
                data = await content.readany()
                silence.ticks = None
                for event in reader.feed(data) if data else reader.close():
                    if not relay.ended:
                        relay.feed(event)
                if not data:
                    return
                await self._outlet.write(relay)
        if not content.is_eof():  # Read to its end, the connection can be used again.
            with suppress(TimeoutError):
                await asyncio.wait_for(content.wait_eof(), _LINGER_SECONDS)

    async def _whole(self, round_: Round, upstream: ClientResponse) -> Round | web.StreamResponse:
        relay = self._relay
        relay.streamed = False
        body, chunks = await read_body(upstream), list[Chunk]()
        with suppress(InputError):
            chunks = relay.read_whole(raw := load_json(body))
        if finish := _finish_of(chunks):
            outcome = await self._rounds.after(round_, relay, chunks, finish)
            if isinstance(outcome, Round):
                return outcome
            if relay.rounds > 1 or tuple(relay.blocks) != relay.upstream_blocks():
                body = dump_json(relay.write_whole(raw, outcome))
        return self._outlet.whole(upstream, body)

    async def _break_off(self, error: Json) -> web.StreamResponse:
        self._relay.release_held()
        self._relay.fail(error)
        await self._rounds.close()
        return await self._outlet.end(self._relay)

    def _log(self, seconds: float) -> None:
        """Names and counts only: never a header, a query or anyone's text."""
        outlet, request, turn = self._outlet, self._request, self._rounds.turn
        activities = turn.activities if turn else []
        done = Counter(f"{a.plugin} {a.kind}" for a in activities if a.kind != "request")
        done.update(self._rounds.notes + ([] if outlet.finished else ["the client left"]))
        notes = ", ".join(
            what if count == 1 else f"{what} x{count}" for what, count in done.items()
        )
        head = f"{request.method} {request.rel_url.raw_path} {outlet.status or '-'} {seconds:.2f}s"
        place = f"{head} {outlet.session}" if outlet.session else head
        log.info("%s: %s", place, notes or ("unchanged" if turn else "passed through"))


def _finish_of(chunks: list[Chunk]) -> Finish | None:
    last = chunks[-1] if chunks else None
    return last if isinstance(last, Finish) and not last.failed else None


async def _error_of(upstream: ClientResponse) -> Json:
    """A later round's failure, for a response whose status has already gone out."""
    with suppress(InputError):
        body = load_json(await read_body(upstream))
        if isinstance(body, dict) and body.get("error"):
            return body
    return error_body(f"the upstream answered a later round with status {upstream.status}")
