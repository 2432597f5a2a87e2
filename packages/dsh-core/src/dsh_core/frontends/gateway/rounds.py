"""Decides, after each upstream reply, whether the gateway asks again or the client takes over."""

import logging
from asyncio import CancelledError
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from dsh_core.formats.openai_stream import original_reason
from dsh_core.frontends.gateway.containment import StuckError, Workers
from dsh_core.frontends.gateway.intake import Intake
from dsh_core.frontends.gateway.relay import Relay
from dsh_core.frontends.gateway.turn import Round, Turn
from dsh_core.model.chunks import NEW, Chunk, Finish, TextDelta
from dsh_core.model.errors import InputError
from dsh_core.model.messages import Text
from dsh_core.runtime.steps.pipeline import Pipeline

MAX_ROUNDS = 12
"""Upstream requests for one client request. In the last, the model is told to call no tool."""
_REFUSALS = ("content_filter", "refusal")
_T = TypeVar("_T")
log = logging.getLogger("dsh_core.gateway")


class Rounds:
    """Runs a turn's work in threads, and carries on without any plugin that hangs in it."""

    def __init__(self, workers: Workers) -> None:
        self.turn: Turn | None = None
        self.notes: list[str] = []
        """For the log."""
        self._workers = workers

    async def first(self, intake: Intake) -> Round:
        """Whatever goes wrong here, the request still reaches the provider."""
        while intake.is_chat:
            try:
                return await self._workers.run(intake.begin)
            except StuckError as error:
                intake.turn = None
                self.notes.append(str(error))
                if not error.plugin:
                    break
            except InputError as error:
                self.notes.append(f"passed through: {error}")
                break
            except Exception:
                log.exception("the plugins were skipped for one request")
                break
            finally:
                self.turn = intake.turn
        return Round(intake.untouched_body(), None)

    async def after(
        self, round_: Round, relay: Relay, chunks: Sequence[Chunk], finish: Finish
    ) -> Round | Finish:
        """`chunks` are the rest of a reply, up to `finish`. It is stored before this returns."""
        pipeline = round_.pipeline
        assert pipeline
        relay.send(relay.through(chunks))
        relay.send(relay.visible(await self._settle(pipeline, finish)))
        return await self._conclude(round_, pipeline, relay)

    async def close(self) -> None:
        if self.turn and self.turn.is_open:
            with suppress(StuckError):
                await self._workers.run(self.turn.close)

    async def _settle(self, pipeline: Pipeline, finish: Finish) -> Sequence[Chunk]:
        """Let the plugins see the whole reply. Returns any text that they end it with."""
        assert self.turn
        turn, mark = self.turn, self.turn.session.snapshot()
        try:
            return await self._workers.run(lambda: pipeline.feed(finish))
        except StuckError as error:
            self.notes.append(str(error))
            self.turn = turn.continued_from(mark)
            return ()
        except CancelledError:
            turn.unrecorded = True
            raise

    async def _conclude(self, round_: Round, pipeline: Pipeline, relay: Relay) -> Round | Finish:
        assert self.turn and pipeline.reply
        reply, finish = relay.for_history(pipeline.message()), pipeline.reply.finish
        own = [call for call in reply.tool_calls if call.name in round_.own_tools]
        theirs = len(reply.tool_calls) > len(own)
        shown = [block for block in pipeline.reply.content if block not in own]
        if finish.kind != "tool-calls":  # A call may have been cut short.
            reply, own = replace(reply, content=tuple(b for b in reply.content if b not in own)), []
        self.notes += [f"ran {call.name}" for call in own]

        client_acts = theirs or (finish.kind == "tool-calls" and not own)
        continued = self.turn.session.inbox.wants_step and original_reason(finish) not in _REFUSALS
        again = bool(own or continued) and not client_acts and relay.rounds < MAX_ROUNDS
        relay.end_round(shown, again)
        as_sent = relay.is_as_sent(pipeline.reply)
        if again:

            def ask_again(turn: Turn) -> Round:
                turn.add_hidden(reply, own)
                return turn.next_round(last=relay.rounds + 1 == MAX_ROUNDS)

            if round_after := await self._on_turn(ask_again):
                return round_after

        def record(turn: Turn) -> str:
            turn.add_last(reply, own, relay.shown_digest(), as_sent)
            reason = "max-tokens" if finish.kind == "max-tokens" else "completed"
            notices = [] if client_acts else turn.end_turn(reason)
            text = "".join(f"\n\n{notice.text}" for notice in notices)
            turn.commit(relay.shown_digest(text), notices)
            return text

        if text := await self._on_turn(record):
            relay.blocks.append(Text(text))
            relay.send([TextDelta(NEW, text)])
        return replace(finish, kind="stop") if own and not theirs else finish

    async def _on_turn(self, work: Callable[[Turn], _T]) -> _T | None:
        """If a plugin hangs in `work`, do it again on a fork, where that plugin is off."""
        while turn := self.turn:
            mark = turn.session.snapshot()
            try:
                return await self._workers.run(partial(work, turn))
            except StuckError as error:
                self.notes.append(str(error))
                self.turn = turn.continued_from(mark) if error.plugin else None
        return None
