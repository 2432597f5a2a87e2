"""One attempt at a reply: upstream chunks go through every stage, then the framer."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import Any

from dsh_core.model.chunks import BlockEnd, Chunk, Finish, ToolCallDelta, UnknownChunk, Usage
from dsh_core.model.messages import Message
from dsh_core.model.requests import Reply, Request
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.results import as_list
from dsh_core.runtime.steps.framer import Framer
from dsh_core.runtime.steps.journal import JournaledStage, RetiredError
from dsh_core.runtime.steps.original_reply import OriginalReply
from dsh_core.runtime.steps.settle import settle_reply


class Pipeline:
    """Feed it a reply's chunks. Only `Finish` may do I/O, so the rest can run on an event loop."""

    def __init__(self, dispatcher: Dispatcher, request: Request, saved: Callable[[], None]) -> None:
        self.request = request
        self.reply: Reply | None = None
        """Set by the finish."""
        self.flushed_reply: Reply | None = None
        """The reply as the stages left it, before `llm_reply`."""
        self.unsettled = False
        """The reply failed, and takes effect only if no retry follows."""
        self._dispatcher = dispatcher
        self._saved = saved
        self._contexts: list[HookContext] = []
        self._stages = self._collect_stages()
        self._transparent = not self._stages and not dispatcher.plugins_for("llm_reply")
        self._original = OriginalReply()
        self._note = self._original.unread.append
        self._framer = Framer(self._original)
        self._usage: list[Chunk] = []

    def feed(self, chunk: Chunk) -> Sequence[Chunk]:
        """What to send on for `chunk`. A chunk that nothing changed comes back as itself."""
        framer = self._framer
        delta: Any = chunk
        if type(chunk) is not framer.run_type or delta.index != framer.run_index:
            out = self._feed_any(chunk)
            return (chunk,) if self._transparent else out
        # The next delta of a block that is flowing through: most of any stream.
        self._note(chunk)
        for stage in self._stages:
            try:
                output = stage.feed(chunk)
                if output is None:
                    continue
                chunks = stage.accept(chunk, output)
            except PLUGIN_ERRORS as error:
                chunks = [*self._set_aside(stage, error), chunk]
            return self._frame(self._run(chunks, self._stages.index(stage) + 1))
        framer.run_parts.append(delta.text)
        return (chunk,)

    def flush(self, finish: Finish) -> list[Chunk]:
        """The half of the finish that does no I/O: what the stages still held. `feed` it next."""
        if self.flushed_reply is not None:
            return []
        framer = self._framer
        self._original.finish(finish)
        out = self._frame(self._run([finish], 0)[:-1]) + framer.close(finish)
        self.flushed_reply = Reply(framer.blocks(), framer.finish(finish), self.request)
        return [] if self._transparent else out

    def close(self, kind: str = "aborted") -> list[Chunk]:
        """For a stream that broke off: what was held, and no finish."""
        return [] if self.reply else list(self.feed(Finish(kind)))[:-1]

    def stream(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Feed a whole stream. If it raises, held text is yielded before the error."""
        try:
            for chunk in chunks:
                yield from self.feed(chunk)
        except Exception:
            yield from self.close("error")
            raise
        else:
            yield from self.close("error")
        finally:
            self.close()

    async def astream(self, chunks: AsyncIterable[Chunk]) -> AsyncIterator[Chunk]:
        """`stream` for asyncio. The finish, which may write files, runs in a thread."""
        from asyncio import to_thread  # Slow to import, and the command line never needs it.

        finishing = False
        try:
            async for chunk in chunks:
                finishing = finishing or isinstance(chunk, Finish)
                for out in await to_thread(self.feed, chunk) if finishing else self.feed(chunk):
                    yield out
        except Exception:
            for out in self.close("error"):
                yield out
            raise
        else:
            for out in self.close("error"):
                yield out
        finally:
            if not finishing:
                self.close()

    def message(self) -> Message:
        """The finished reply, as a message for the history."""
        if self.reply is None:
            raise RuntimeError("the reply has not finished")
        route = self.request.route
        source = {"kind": "model", "provider": route.provider, "model": route.model}
        return Message(self.reply.content, role="assistant", source=source)

    def unanswered(self) -> list[Chunk]:
        """What is held now, oldest first and under upstream indexes, for a peer to fall back on."""
        if self._transparent:
            return []
        return [chunk for stage in reversed(self._stages) for chunk in stage.journal] + self._usage

    def open_blocks(self) -> list[tuple[int, str, int]]:
        """The upstream index, kind and output index of each block that has not ended."""
        return self._framer.open_blocks()

    def settle(self) -> list[str]:
        """Commit the plugins' work on this reply. Returns the texts that should end it."""
        self.unsettled = False
        assert self.reply is not None
        changers = [stage.context for stage in self._stages if stage.changed_reply()]
        original = self._original.blocks()
        return settle_reply(self._dispatcher, self.reply, original, self._contexts, changers)

    def _collect_stages(self) -> list[JournaledStage]:
        stages: list[JournaledStage] = []
        for plugin in self._dispatcher.plugins_for("llm_stream"):
            context = HookContext(plugin, self._dispatcher.data)
            self._contexts.append(context)
            try:
                for result in plugin.hooks["llm_stream"](ctx=context, request=self.request):
                    stages += [JournaledStage(stage, context) for stage in as_list(result)]
            except PLUGIN_ERRORS as error:
                self._dispatcher.fault(context, "llm_stream", error)
        return sorted(stages, key=lambda stage: (stage.order, stage.context.plugin.name))

    def _feed_any(self, chunk: Chunk) -> Sequence[Chunk]:
        if self.reply is not None or isinstance(chunk, UnknownChunk):
            return (chunk,)
        if isinstance(chunk, Finish):
            return self._finish(chunk)
        if isinstance(chunk, Usage):
            self._usage.append(chunk)  # It must not overtake what the stages hold.
            return ()
        if isinstance(chunk, BlockEnd):
            return self._frame(self._run([*self._original.end_block(chunk), chunk], 0))
        if type(chunk) is ToolCallDelta and chunk.index in self._original.ended:
            return ()  # DSH ignores it too. Framed anew, it would run the call a second time.
        self._note(chunk)
        return self._frame(self._run([chunk], 0))

    def _run(self, chunks: list[Chunk], first: int) -> list[Chunk]:
        for stage in self._stages[first:]:
            if not chunks:
                break
            passed: list[Chunk] = []
            for chunk in chunks:
                last = type(chunk) is Finish
                try:
                    output = stage.feed(chunk)
                    if output is not None or last:
                        passed += stage.accept(chunk, output)
                        if not last:
                            continue
                except PLUGIN_ERRORS as error:
                    passed += self._set_aside(stage, error)
                passed.append(chunk)
            chunks = passed
        return chunks

    def _frame(self, chunks: list[Chunk]) -> list[Chunk]:
        return [framed for chunk in chunks for framed in self._framer.feed(chunk)]

    def _set_aside(self, stage: JournaledStage, error: BaseException) -> list[Chunk]:
        """A plugin's stages rely on each other, so they leave together."""
        held = stage.bypass()
        if not isinstance(error, RetiredError):
            self._dispatcher.fault(stage.context, "a stream stage", error)
            for sibling in self._stages:
                if sibling.context is stage.context:
                    sibling.retire()
        return held

    def _finish(self, finish: Finish) -> list[Chunk]:
        framer, out = self._framer, self.flush(finish)
        assert self.flushed_reply is not None
        self.reply = self.flushed_reply
        if finish.failed:
            self.unsettled = True
        else:
            if texts := self.settle():
                out += framer.add_text("\n\n".join(["", *texts] if self.reply.text else texts))
                self.reply = Reply(framer.blocks(), framer.finish(finish), self.request)
            self._saved()
        usage, self._usage = self._usage, []
        return [*out, *usage, self.reply.finish]
