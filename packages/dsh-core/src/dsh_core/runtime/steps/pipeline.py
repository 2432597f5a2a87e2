"""One attempt at a reply: the provider's chunks go through the stages, the gate and the framer."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.dsh_chunks import usage_from_json
from dsh_core.model.chunks import (
    BlockEnd,
    Chunk,
    Finish,
    FinishKind,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    UnknownChunk,
    Usage,
)
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message
from dsh_core.model.requests import Reply, Request
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.steps.call_gate import CallGate
from dsh_core.runtime.steps.framer import Framer
from dsh_core.runtime.steps.made_calls import MadeCalls
from dsh_core.runtime.steps.original_reply import OriginalReply
from dsh_core.runtime.steps.settle import settle_reply
from dsh_core.runtime.steps.sleepers import Sleepers
from dsh_core.runtime.steps.stage_chain import StageChain

_STOPPED = {"finishReason": "stopped by a plugin"}


class Pipeline:
    """Feed it a reply's chunks. Only `Finish` may do I/O, so the rest can run on an event loop."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        request: Request,
        save: Callable[[], None],
        removed_tools: Set[str] = frozenset(),
        hold_calls: bool = False,
        made_call_fields: Json | None = None,
    ) -> None:
        self.request = request
        self.reply: Reply | None = None
        """Set by the finish."""
        self.unsettled = False
        """The reply failed, and takes effect only if no retry follows."""
        self._dispatcher = dispatcher
        self._save = save
        self._chain = StageChain(dispatcher, request)
        self._stages = self._chain.stages
        self._sleepers = Sleepers(self._chain)
        self._original = OriginalReply(dispatcher.data.frontend.closes_cut_calls)
        self._note = self._original.unread.append
        self._made_calls = MadeCalls(request, self._original, made_call_fields)
        self._gate = CallGate(dispatcher, self._original, removed_tools, hold_calls)
        self._framer = Framer(self._original)
        self._usage: list[Usage] = []
        self._finish: Finish | None = None
        watched = self._stages or self._gate.is_needed or dispatcher.plugins_for("llm_reply")
        self._transparent = not watched and not self.stopped

    @property
    def stopped(self) -> bool:
        """A plugin has stopped the turn. Cancel the provider's call, and feed any `Finish`."""
        return self._dispatcher.inbox.stop is not None

    @property
    def denied(self) -> dict[str, str]:
        """After the finish: by call id, why a call of the reply must not run."""
        return self._gate.denied

    @property
    def may_block(self) -> bool:
        """Feeding waits for a stage's thread, so it must stay off an event loop."""
        return self._chain.may_block

    def feed(self, chunk: Chunk) -> Sequence[Chunk]:
        """What to send on for `chunk`. A chunk that nothing changed comes back as itself."""
        framer = self._framer
        delta: Any = chunk
        if type(chunk) is not framer.run_type or delta.index != framer.run_index:
            out = self._feed_any(chunk)
            return (chunk,) if self._transparent else out
        # The next delta of a block that is flowing through: most of any stream.
        sleepers = self._sleepers
        is_plain = sleepers.is_plain
        text = delta.text
        sleepers.room = room = sleepers.room - len(text)
        if is_missed := is_plain is not None and room >= 0 and is_plain(text):
            stages = sleepers.awake
        else:
            self._catch_up()
            stages = self._stages
        for stage in stages:
            try:
                output = stage.feed(chunk)
            except PLUGIN_ERRORS as error:
                chunks = self._chain.recover(stage, chunk, error)
            else:
                if output is None and not stage.journal:
                    continue
                chunks = self._chain.accept(stage, chunk, output)
            position = self._stages.index(stage)
            if is_missed:
                self._catch_up()
                sleepers.feed_late(chunk, before=position)
            self._note(chunk)
            return self._frame(self._chain.run(chunks, position + 1))
        if is_missed:
            sleepers.missed.append(text)
        elif text:
            self._note_passed(delta)
            sleepers.fall_asleep(delta)
        return (chunk,)

    def flush(self, finish: Finish) -> list[Chunk]:
        """The half of the finish that does no I/O: what the stages still held. `feed` it next."""
        if self._finish is not None:
            return []
        self._catch_up()
        self._finish = self._cut_short(finish) if self.stopped else finish
        self._original.finish(self._finish)
        *held, last = self._chain.run([self._finish])
        assert isinstance(last, Finish)
        self._finish = last
        if self.stopped:  # Calls that a stage held have not reached the client, and must not.
            self._gate.hold_all()
            if self._has_half_a_call() and not last.failed:
                self._finish = self._cut_short(last)
        out = self._frame(held)
        return [] if self._transparent else out

    def close(self, kind: str = "aborted") -> list[Chunk]:
        """For a stream that broke off: what was held, and no finish."""
        finish = Finish("error" if kind == "error" else "aborted")
        return [] if self.reply else list(self.feed(finish))[:-1]

    def abandon(self) -> list[Chunk]:
        """`close`, as a failure even after a `Stop`, so that it calls no hook."""
        out = self.flush(Finish("error"))
        self._finish = Finish("error")
        return [*out, *self.close("error")]

    def stream(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Feed a whole stream. If it raises, held text is yielded before the error."""
        try:
            for chunk in chunks:
                yield from self.feed(chunk)
                if self.stopped and not self.reply:
                    yield from self.feed(Finish())
                    break
        except Exception:
            yield from self.close("error")
            raise
        else:
            yield from self.close("error")
        finally:
            self.close()

    def message(self) -> Message:
        """The finished reply, as a message for the history."""
        if self.reply is None:
            raise RuntimeError("the reply has not finished")
        route = self.request.route
        source = {"kind": "model", "provider": route.provider, "model": route.model}
        return Message(self.reply.content, role="assistant", source=source)

    def original_blocks(self) -> tuple[Block, ...]:
        """The reply as the provider sent it."""
        self._catch_up()
        return self._original.blocks()

    def unanswered(self) -> list[Chunk]:
        """What is held now, oldest first and under upstream indexes, for a peer to fall back on."""
        if self._transparent:
            return []
        journals = [chunk for stage in reversed(self._stages) for chunk in stage.journal]
        return [*self._gate.held, *journals, *self._usage]

    def open_blocks(self) -> list[tuple[int, str, int]]:
        """The upstream index, kind and output index of each block that has not ended."""
        return self._framer.open_blocks()

    def settle(self) -> list[str]:
        """Commit the plugins' work on this reply. Returns the texts that should end it."""
        self.unsettled = False
        assert self.reply is not None
        changers = [stage.context for stage in self._stages if stage.changed_reply()]
        original = self._original.blocks()
        return settle_reply(self._dispatcher, self.reply, original, self._chain.contexts, changers)

    def _catch_up(self) -> None:
        """Give all parts the deltas that went on without them. It comes before any other work."""
        if missed := self._sleepers.wake():
            self._note_passed(missed)

    def _note_passed(self, delta: TextDelta | ReasoningDelta) -> None:
        self._note(delta)
        self._framer.run_parts.append(delta.text)

    def _feed_any(self, chunk: Chunk) -> Sequence[Chunk]:
        self._catch_up()
        if self.reply is not None or isinstance(chunk, UnknownChunk):
            return (chunk,)
        if isinstance(chunk, Finish):
            return self._end(chunk)
        if isinstance(chunk, Usage):
            self._usage.append(chunk)  # It must not overtake what the stages hold.
            return ()
        if self.stopped:
            return ()
        if isinstance(chunk, BlockEnd):
            return self._frame(self._chain.run([*self._original.end_block(chunk), chunk]))
        if type(chunk) is ToolCallDelta and chunk.index in self._original.ended:
            return ()  # DSH ignores it too. Framed anew, it would run the call a second time.
        self._note(chunk)
        return self._frame(self._chain.run([chunk]))

    def _frame(self, chunks: list[Chunk]) -> list[Chunk]:
        framer = self._framer
        gate = self._gate
        out: list[Chunk] = []
        for chunk in map(self._made_calls.adapt, chunks):
            for passed in gate.feed(chunk) if gate.is_needed else (chunk,):
                out += framer.feed(passed)
        if gate.held or self.stopped:
            framer.run_type = None  # The next delta must not take the short way.
        return out

    def _cut_short(self, finish: Finish) -> Finish:
        """Half a call must not run, and clients run no call of a reply that hit the limit."""
        kind: FinishKind = "max-tokens" if self._has_half_a_call() else "stop"
        return replace(finish, kind=kind, detail=_STOPPED)

    def _has_half_a_call(self) -> bool:
        return any(kind == "tool-call" for _, kind, _ in self._framer.open_blocks())

    def _end(self, given: Finish) -> list[Chunk]:
        out = self.flush(given)
        finish = self._finish
        assert finish is not None
        released = self._framer.call_indexes()
        if self._gate.held and not finish.failed:
            # Kept later, the stages' copy of the state would undo what `tool_call` changes.
            for context in self._chain.contexts:
                self._dispatcher.keep_state(context)
        for chunk in self._gate.judge(replace(finish, kind="aborted") if self.stopped else finish):
            out += self._framer.feed(chunk)
        out += self._framer.close(finish)
        self._build_reply(finish)
        if finish.failed:
            self.unsettled = True
        else:
            out = self._conclude(finish, out, released)
        assert self.reply is not None
        usage = self._usage
        self._usage = []
        return [*out, *usage, self.reply.finish]

    def _conclude(self, finish: Finish, out: list[Chunk], released: set[int]) -> list[Chunk]:
        """`out` has not left yet, so a `Stop` can still take back the calls in it."""
        texts = self.settle()
        if self.stopped:
            withdrawn = self._framer.call_indexes() - released
            self._framer.withdraw(withdrawn)
            out = [chunk for chunk in out if getattr(chunk, "index", None) not in withdrawn]
            self.denied.clear()
            # While calls are still to run, the turn ends only when the next step is asked for.
            if not released or finish.kind == "max-tokens":
                texts += self._dispatcher.inbox.tell_stop()
        if texts:
            assert self.reply is not None
            out += self._framer.add_text("\n\n".join(["", *texts] if self.reply.text else texts))
        if texts or self.stopped:
            self._build_reply(finish)
        self._save()
        return out

    def _build_reply(self, finish: Finish) -> None:
        usage = usage_from_json(self._usage[-1].usage) if self._usage else None
        blocks = self._framer.blocks()
        self.reply = Reply(blocks, self._framer.finish(finish), self.request, usage=usage)
