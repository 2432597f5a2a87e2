"""One client request, from its body to the last frame of its response."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from aiohttp import ClientError, ClientResponse, web
from msgspec.structs import replace

from dsh_core.formats.sse import EventReader
from dsh_core.frontends.gateway.chat import reply_digest
from dsh_core.frontends.gateway.containment import StuckError, Watchdog, Workers
from dsh_core.frontends.gateway.intake import Intake
from dsh_core.frontends.gateway.ledger import Ledger
from dsh_core.frontends.gateway.outlet import Outlet, read_body
from dsh_core.frontends.gateway.relay import Relay, error_body
from dsh_core.frontends.gateway.turn import Round, Turn
from dsh_core.frontends.gateway.upstream import Upstream, describe_failure
from dsh_core.model.chunks import NEW, Chunk, Finish, TextDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Text
from dsh_core.runtime.pipeline import Pipeline

MAX_ROUNDS = 12
"""Upstream requests for one client request. In the last, the model is told to call no tool."""
_LINGER_SECONDS = 0.1
_REFUSALS = ("content_filter", "refusal")
_T = TypeVar("_T")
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
        self._turn: Turn | None = None
        self._notes: list[str] = []
        self._ran: list[str] = []
        self._blocks: list[Block] = []
        """What the client gets of all rounds, if the reply is not streamed."""

    async def run(self) -> web.StreamResponse:
        started = time.monotonic()
        try:
            return await self._respond()
        except (ClientError, TimeoutError) as error:
            if self._outlet.client_left:
                return self._outlet.response
            self._notes.append(problem := describe_failure(error))
            return self._outlet.refuse(504 if isinstance(error, TimeoutError) else 502, problem)
        finally:
            if self._turn and self._turn.is_open:
                with suppress(StuckError):
                    await self._services.workers.run(self._turn.close)
            self._log(time.monotonic() - started)

    async def _respond(self) -> web.StreamResponse:
        services = self._services
        intake = Intake(self._request, self._body, self._target, services.ledger, services.provider)
        round_ = await self._first_round(intake)
        if round_.pipeline is None:
            async with await self._ask(round_) as upstream:
                return await self._outlet.pass_through(upstream)
        relay = intake.relay(services.watchdog)
        while round_.pipeline:
            relay.begin(round_.pipeline, round_.own_tools)
            outcome = await self._play(round_, round_.pipeline, relay)
            if not isinstance(outcome, Round):
                return outcome
            round_ = outcome
        raise AssertionError("every round of a step has a pipeline")

    async def _first_round(self, intake: Intake) -> Round:
        """Whatever goes wrong here, the request still reaches the provider."""
        while intake.is_chat:
            try:
                return await self._services.workers.run(intake.begin)
            except StuckError as error:
                intake.turn = None
                self._notes.append(str(error))
                if not error.plugin:
                    break
            except InputError as error:
                self._notes.append(f"passed through: {error}")
                break
            except Exception:
                log.exception("the plugins were skipped for one request")
                break
            finally:
                self._turn = turn = intake.turn
                self._outlet.session = turn.session.id if turn and turn.is_open else None
        return Round(intake.untouched_body(), None)

    async def _ask(self, round_: Round) -> ClientResponse:
        request, body = self._request, round_.body or self._body
        return await self._services.upstream.send(
            request.method, self._target, request.headers, body
        )

    async def _play(
        self, round_: Round, pipeline: Pipeline, relay: Relay
    ) -> Round | web.StreamResponse:
        """One upstream reply. Returns the next round, or else the finished response."""
        outlet = self._outlet
        whole: tuple[bytes, Json] | None = None
        try:
            async with await self._ask(round_) as upstream:
                streamed = upstream.content_type == "text/event-stream"
                if outlet.streaming and not (streamed and upstream.status == 200):
                    return await self._break_off(relay, await _error_of(upstream))
                if upstream.status != 200:
                    return await outlet.pass_through(upstream)
                if streamed:
                    chunks = await self._read_stream(upstream, relay)
                else:
                    body = await read_body(upstream)
                    try:
                        chunks = relay.read_whole(raw := load_json(body))
                    except InputError:
                        return outlet.whole(upstream, body)
                    whole = body, raw
        except (ClientError, TimeoutError, InputError) as error:
            if outlet.client_left:
                raise
            bad = isinstance(error, InputError)
            problem = (
                f"the upstream's reply is unusable: {error}" if bad else describe_failure(error)
            )
            self._notes.append(problem)
            if outlet.streaming:
                return await self._break_off(relay, error_body(problem))
            return outlet.refuse(504 if isinstance(error, TimeoutError) else 502, problem)
        finish = chunks[-1] if chunks else None
        if not isinstance(finish, Finish) or finish.failed:
            if whole:
                return outlet.whole(upstream, whole[0])
            problem = "the upstream's reply ended without a finish"
            self._notes.append("passed through" if relay.unreadable else problem)
            return await self._break_off(relay, error_body(problem))

        visible = relay.through(chunks) + relay.visible(await self._settle(pipeline, finish))
        if not whole:
            relay.send(visible)
        try:
            outcome = await self._conclude(round_, pipeline, relay, streamed)
        except StuckError as error:
            self._turn = None
            self._notes.append(str(error))
            outcome = finish
        if isinstance(outcome, Round):
            await outlet.write(relay)
            return outcome
        if not whole:
            relay.end(outcome)
            return await outlet.end(relay)
        if relay.rounds == 1 and tuple(self._blocks) == relay.upstream_blocks():
            return outlet.whole(upstream, whole[0])
        return outlet.whole(upstream, dump_json(relay.write_whole(whole[1], self._blocks, outcome)))

    async def _read_stream(self, upstream: ClientResponse, relay: Relay) -> list[Chunk]:
        outlet, reader = self._outlet, EventReader()
        await outlet.begin(upstream)
        read = upstream.content.readany
        try:
            while not relay.ended:
                data = await read()
                for event in reader.feed(data) if data else reader.close():
                    if not relay.ended:
                        relay.feed(event)
                if not data:
                    break
                await outlet.write(relay)
            if not upstream.content.is_eof():  # Read to its end, the connection can be used again.
                with suppress(TimeoutError):
                    await asyncio.wait_for(upstream.content.wait_eof(), _LINGER_SECONDS)
        except (ClientError, TimeoutError):
            if outlet.client_left or not (chunks := relay.closing()):
                raise
            return chunks  # Only what follows the finish was lost.
        return relay.closing()

    async def _break_off(self, relay: Relay, error: Json) -> web.StreamResponse:
        relay.release_held()
        relay.fail(error)
        return await self._outlet.end(relay)

    async def _settle(self, pipeline: Pipeline, finish: Finish) -> Sequence[Chunk]:
        """Let the plugins see the whole reply. Returns any text that they end it with."""
        assert self._turn
        turn, mark = self._turn, self._turn.session.mark()
        try:
            return await self._services.workers.run(lambda: pipeline.feed(finish))
        except StuckError as error:
            self._notes.append(str(error))
            self._turn = turn.continued_from(mark)
            return ()

    async def _conclude(
        self, round_: Round, pipeline: Pipeline, relay: Relay, streamed: bool
    ) -> Round | Finish:
        """Record the reply and run the plugins' tools, before the client gets its last frame."""
        assert self._turn and pipeline.reply
        reply, finish = relay.for_history(pipeline.message()), pipeline.reply.finish
        own = [call for call in reply.tool_calls if call.name in round_.own_tools]
        theirs = len(reply.tool_calls) > len(own)
        shown = [block for block in reply.content if not any(block is call for call in own)]
        as_sent = relay.is_as_sent(pipeline.reply)
        self._blocks += [b for b in pipeline.reply.content if not any(b is call for call in own)]
        if finish.kind != "tool-calls":  # A call may have been cut short.
            reply, own = replace(reply, content=tuple(shown)), []
        self._ran += [call.name for call in own]

        goes_on = finish.kind == "tool-calls" and not own
        refused = (finish.detail or {}).get("finishReason") in _REFUSALS
        wanted = own or (self._turn.session.inbox.wants_step and not refused and not goes_on)
        if wanted and not theirs and relay.rounds < MAX_ROUNDS:
            self._blocks += relay.between_rounds(shown)
            last = relay.rounds + 1 == MAX_ROUNDS

            def ask_again(turn: Turn) -> Round:
                turn.add_hidden(reply, own)
                return turn.next_round(last)

            return await self._on_turn(ask_again)

        if own and not theirs:
            finish = replace(finish, kind="stop")

        def digest(more: str = "") -> str:
            return relay.shown_digest(more) if streamed else _digest(self._blocks, more)

        def record(turn: Turn) -> str:
            turn.add_last(reply, own, digest(), as_sent)
            reason = "max-tokens" if finish.kind == "max-tokens" else "completed"
            notices = [] if theirs or goes_on else turn.end_turn(reason)
            text = "".join(f"\n\n{notice.text}" for notice in notices)
            turn.commit(digest(text), notices)
            return text

        if text := await self._on_turn(record):
            self._blocks.append(Text(text))
            relay.send([TextDelta(NEW, text)])
        return finish

    async def _on_turn(self, work: Callable[[Turn], _T]) -> _T:
        """If a plugin hangs in `work`, do it again on a fork, where that plugin is off."""
        while True:
            assert self._turn
            turn, mark = self._turn, self._turn.session.mark()
            try:
                return await self._services.workers.run(partial(work, turn))
            except StuckError as error:
                if not error.plugin:
                    raise
                self._notes.append(str(error))
                self._turn = turn.continued_from(mark)

    def _log(self, seconds: float) -> None:
        """Names and counts only: never a header, a query or anyone's text."""
        outlet, request = self._outlet, self._request
        activities = self._turn.activities if self._turn else []
        done = Counter(f"{a.plugin} {a.kind}" for a in activities if a.kind != "request")
        done.update(f"ran {name}" for name in self._ran)
        notes = [what if count == 1 else f"{what} x{count}" for what, count in done.items()]
        notes += self._notes + ([] if outlet.finished else ["the client left"])
        fields = [request.method, request.rel_url.raw_path, outlet.status or "-", f"{seconds:.2f}s"]
        summary = ", ".join(notes) or ("unchanged" if self._turn else "passed through")
        log.info("%s: %s", " ".join(map(str, filter(None, [*fields, outlet.session]))), summary)


def _digest(blocks: Sequence[Block], more: str) -> str:
    reply = Message(tuple(blocks), role="assistant")
    return reply_digest(reply.text + more, [(c.id, c.name, c.arguments) for c in reply.tool_calls])


async def _error_of(upstream: ClientResponse) -> Json:
    """A later round's failure, for a response whose status has already gone out."""
    with suppress(InputError):
        body = load_json(await read_body(upstream))
        if isinstance(body, dict) and body.get("error"):
            return body
    return error_body(f"the upstream answered a later round with status {upstream.status}")
