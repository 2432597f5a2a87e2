"""The requests to the provider that one response takes: hidden rounds, and retries."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from aiohttp import ClientError, web
from aiohttp import ClientResponse as UpstreamResponse

from dsh_core.engine import Again, Outcome, Step, TurnStoppedError
from dsh_core.formats.openai_stream import provider_finish
from dsh_core.formats.provider_errors import read_error
from dsh_core.formats.sse import EventReader, ServerEvent
from dsh_core.frontends.gateway.blocking import off_the_loop
from dsh_core.frontends.gateway.client_response import ClientResponse, read_body
from dsh_core.frontends.gateway.protocols.relay import Relay, error_body
from dsh_core.frontends.gateway.protocols.resent import dump_body
from dsh_core.frontends.gateway.references import References
from dsh_core.frontends.gateway.retries import Retries
from dsh_core.frontends.gateway.upstream import SilenceWatch
from dsh_core.frontends.gateway.visit import Visit
from dsh_core.frontends.gateway.watchdog import Watchdog
from dsh_core.model.chunks import NEW, Chunk, Finish, TextDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Text
from dsh_core.model.provider_error import ProviderError

_LINGER_SECONDS = 0.1


class Sent(NamedTuple):
    step: Step
    body: bytes | None
    """None if the client's own will do."""


class Rounds:
    """Its steps return the finished response, or None where the provider is to be asked again."""

    def __init__(
        self,
        visit: Visit,
        references: References,
        relay: Relay,
        client: ClientResponse,
        send: Callable[[bytes | None], Awaitable[UpstreamResponse]],
        watchdog: Watchdog,
        idle_seconds: float,
        notes: list[str],
    ) -> None:
        self._visit = visit
        self._references = references
        self._relay = relay
        self._client = client
        self._send = send
        self._watchdog = watchdog
        self._idle_seconds = idle_seconds
        self._notes = notes
        self._retries = Retries()
        self._shown: Sequence[Sequence[Block]] = ()

    def next_request(self) -> Sent:
        """It may block."""
        request = self._relay.request
        step = self._visit.step()
        body = request.body_for(step) | self._relay.carried_over()
        return Sent(step, None if body == request.body else dump_body(body, request.body))

    async def play(self, sent: Sent) -> web.StreamResponse:
        while (response := await self._round(sent)) is None:
            try:
                sent = await off_the_loop(self.next_request)
            except TurnStoppedError as stop:
                return await self.tell(stop)
        return response

    async def tell(self, stop: TurnStoppedError) -> web.StreamResponse:
        """Say why the turn was stopped: as the reply, unless a program would take it for one."""
        relay = self._relay
        client = self._client
        await off_the_loop(self._visit.close)
        if stop.failed or self._visit.purpose != "step" or relay.request.wants_json:
            refusal = error_body(str(stop), "invalid_request_error")
            if not client.streaming:
                return client.refuse(400, refusal)
            relay.take_over()
            relay.fail(refusal)
            return await client.end(relay)
        if not relay.request.streams:
            rounds = [*self._shown, [Text(str(stop))]]
            body = dump_json(relay.write_whole(relay.opening(), rounds, Finish()))
            await self._file_stale_ids()
            return client.whole(None, body)
        await client.begin(None)
        relay.take_over()
        relay.send([TextDelta(NEW, f"\n\n{stop}" if self._shown else str(stop))])
        relay.end(Finish())
        await self._file_stale_ids()
        return await client.end(relay)

    async def break_off(self, error: Json, has_session: bool = True) -> web.StreamResponse:
        """End a stream with what the plugins held, and then an error."""
        relay = self._relay
        if has_session and relay.step.reply is None:
            relay.send(await self._through([Finish("error")]))
            relay.send((await off_the_loop(relay.step.break_off)).chunks)
        relay.fail(error)
        if has_session:
            await off_the_loop(self._visit.close)  # A retry may follow at once.
        return await self._client.end(relay)

    async def _round(self, sent: Sent) -> web.StreamResponse | None:
        self._relay.begin(sent.step)
        async with await self._send_patiently(sent.body) as upstream:
            if upstream.status >= 400:
                return await self._refused(upstream)
            readable = upstream.status == 200 and not self._relay.request.counts_tokens
            if readable and _is_stream(upstream, self._relay.request.streams):
                return await self._stream(upstream)
            if self._client.streaming:
                return await self.break_off(error_body("a later round was not streamed"))
            if readable:
                return await self._whole(upstream)
            await off_the_loop(self._visit.close)
            return await self._client.pass_on(upstream)

    async def _send_patiently(self, body: bytes | None) -> UpstreamResponse:
        """Once the client has its status, it cannot retry by itself."""
        upstream = await self._send(body)
        while self._client.streaming and (pause := self._retries.pause_after(upstream)) is not None:
            upstream.close()
            self._notes.append(f"asked again after status {upstream.status}")
            await asyncio.sleep(pause)
            upstream = await self._send(body)
        return upstream

    async def _refused(self, upstream: UpstreamResponse) -> web.StreamResponse | None:
        body = await read_body(upstream)
        if await self._tries_again(read_error(upstream.status, body)):
            return None
        if self._client.streaming:
            return await self.break_off(_error_in(body, upstream.status))
        await off_the_loop(self._visit.close)  # A retry may follow at once.
        return self._client.whole(upstream, body)

    async def _tries_again(self, error: ProviderError) -> bool:
        again = isinstance(await off_the_loop(partial(self._relay.step.fail, error)), Again)
        self._notes += [f"asked again after a refusal ({error.kind})"] if again else []
        return again

    async def _stream(self, upstream: UpstreamResponse) -> web.StreamResponse | None:
        relay = self._relay
        await self._client.begin(upstream)
        try:
            await self._read_events(upstream)
            chunks = relay.closing()
        except (ClientError, TimeoutError):
            # After the finish, only the usage and the last frame can have been lost.
            chunks = relay.closing()
            if self._client.has_left or not chunks:
                raise
        if relay.step.stopped and not (relay.ended and _is_finished(chunks)):
            upstream.close()
            relay.take_over()
            chunks = [Finish()]
        if not _is_finished(chunks):
            return await self._unfinished()
        relay.send(await self._through(chunks))
        outcome = await self._finish()
        relay.send(outcome.chunks)
        if isinstance(outcome, Again):
            await self._client.write(relay)
            return None
        relay.end(outcome.finish)
        return await self._client.end(relay)

    async def _unfinished(self) -> web.StreamResponse | None:
        relay = self._relay
        is_refusal = relay.error and not relay.has_content
        if is_refusal and await self._tries_again(read_error(None, relay.error)):
            return None
        problem = "the upstream's reply ended without a finish"
        self._notes.append("passed through" if relay.unreadable else problem)
        return await self.break_off(error_body(problem))

    async def _read_events(self, upstream: UpstreamResponse) -> None:
        relay = self._relay
        step = relay.step
        reader = EventReader()
        content = upstream.content
        may_block = step.may_block
        with closing(SilenceWatch(upstream, self._idle_seconds)) as silence:
            while not relay.ended:
                silence.ticks = 0
                data = await content.readany()
                silence.ticks = None
                events = reader.feed(data) if data else reader.close()
                if may_block:
                    await off_the_loop(partial(self._feed, events, Watchdog()))
                else:
                    self._feed(events, self._watchdog)
                if not data or step.stopped:
                    return
                await self._client.write(relay)
        if not content.is_eof():  # Read to its end, the connection can be used again.
            with suppress(TimeoutError):
                await asyncio.wait_for(content.wait_eof(), _LINGER_SECONDS)
        self._feed(reader.feed(content.read_nowait()), self._watchdog)

    def _feed(self, events: Sequence[ServerEvent], watchdog: Watchdog) -> None:
        relay = self._relay
        try:
            for event in events:
                if not relay.ended:
                    watchdog.feeding = event
                    relay.feed(event)
                else:
                    relay.feed_late(event)
        finally:
            watchdog.feeding = None

    async def _through(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        if self._relay.step.may_block:
            return await off_the_loop(partial(self._relay.through, chunks))
        self._watchdog.feeding = chunks
        try:
            return self._relay.through(chunks)
        finally:
            self._watchdog.feeding = None

    async def _whole(self, upstream: UpstreamResponse) -> web.StreamResponse | None:
        relay = self._relay
        body = await read_body(upstream)
        chunks: list[Chunk] = []
        with suppress(InputError):
            raw = load_json(body)
            chunks = relay.read_whole(raw)
        if not _is_finished(chunks):
            # OpenRouter, for one, reports a refusal under status 200.
            if b'"error"' in body and await self._tries_again(read_error(None, body)):
                return None
            if chunks:  # It failed, and a client might still run its calls.
                await self._through(chunks)
                return self._client.whole(upstream, await self._without_withheld(raw, body))
            relay.check_may_pass_unread()
            return self._client.whole(upstream, body)
        await self._through(chunks)
        outcome = await self._finish()
        if isinstance(outcome, Again):
            return None
        if not relay.is_as_sent(raw) or outcome.finish != chunks[-1]:
            body = dump_json(relay.write_whole(raw, self._shown, outcome.finish))
        return self._client.whole(upstream, body)

    async def _without_withheld(self, raw: Json, body: bytes) -> bytes:
        step = self._relay.step
        await off_the_loop(step.break_off)
        blocks = step.reply.content if step.reply else ()
        kept = [block for block in blocks if getattr(block, "name", None) not in step.own_tools]
        if step.reply and len(kept) == len(step.original_blocks):
            return body
        return dump_json(self._relay.write_whole(raw, [kept], provider_finish("error", "error")))

    async def _finish(self) -> Outcome:
        step = self._relay.step
        outcome = await off_the_loop(partial(self._visit.finish, step, self._relay.for_history))
        self._shown = step.shown_rounds
        calls = step.reply.tool_calls if step.reply and step.reply.finish.complete else ()
        self._notes += [f"ran {call.name}" for call in calls if call.name in step.own_tools]
        if not isinstance(outcome, Again):
            await self._file_stale_ids()
        return outcome

    async def _file_stale_ids(self) -> None:
        if self._visit.purpose == "step" and (ids := self._relay.stale_ids()):
            await off_the_loop(partial(self._references.file, self._visit.run.session, ids))


def _is_stream(upstream: UpstreamResponse, was_asked_for: bool) -> bool:
    if "content-type" not in upstream.headers:  # ChatGPT's server for Codex names none.
        return was_asked_for
    return upstream.content_type == "text/event-stream"


def _is_finished(chunks: Sequence[Chunk]) -> bool:
    last = chunks[-1] if chunks else None
    return isinstance(last, Finish) and not last.failed


def _error_in(body: bytes, status: int) -> Json:
    """A later round's failure, for a response whose status has already gone out."""
    with suppress(InputError):
        raw = load_json(body)
        if isinstance(raw, dict) and raw.get("error"):
            return raw
    return error_body(f"the upstream answered a later round with status {status}")
