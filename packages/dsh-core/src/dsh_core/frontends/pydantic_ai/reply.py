"""Takes one model response through a step, from its events."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs
from pydantic_ai.messages import (
    ModelResponse,
    ModelResponsePart,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPartDelta,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)

from dsh_core.engine import Again, ClientCalls, Done, Failed, Step
from dsh_core.formats.dsh_chunks import usage_to_json
from dsh_core.frontends.pydantic_ai.parts import to_block, to_parts, to_usage
from dsh_core.frontends.pydantic_ai.tools import with_denials
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    FinishKind,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from dsh_core.model.messages import Block, Reasoning, Text, ToolCall
from dsh_core.model.text import join_text

_FINISH_KINDS: dict[str, FinishKind] = {"length": "max-tokens", "error": "error"}


class ReplyReader:
    def __init__(self, step: Step) -> None:
        self.outcome: Again | ClientCalls | Done | Failed | None = None
        self.has_output = False
        """The agent has had part of the reply, so the request cannot be sent again."""
        self.parts: dict[int, ModelResponsePart] = {}
        """Upstream's, by its index, as last seen."""
        self._step = step
        self._count = 0
        self._ended: dict[int, Block] = {}
        # Calls stay open to the end, since the deltas of parallel ones may alternate.
        self._calls: dict[int, tuple[int, str]] = {}
        self._open_part: int | None = None
        self._open_block = 0
        self._pieces: list[str] = []

    @property
    def stopped(self) -> bool:
        return self._step.stopped

    def feed(self, event: ModelResponseStreamEvent) -> Sequence[Chunk]:
        if isinstance(event, PartDeltaEvent):
            delta = event.delta
            if isinstance(delta, TextPartDelta):
                return self._prose(event.index, TextDelta, delta.content_delta)
            if isinstance(delta, ThinkingPartDelta):
                return self._prose(event.index, ReasoningDelta, delta.content_delta)
            if isinstance(delta, ToolCallPartDelta) and event.index in self._calls:
                return self._arguments(event.index, delta.args_delta)
        elif isinstance(event, PartStartEvent | PartEndEvent):
            new = event.index not in self.parts
            self.parts[event.index] = event.part
            if new:
                return self._start(event.index, event.part)
        return ()

    def finish(self, response: ModelResponse) -> list[Chunk]:
        """`response` is upstream's, whole. It may do I/O."""
        if len(response.parts) == len(self.parts):
            self.parts = dict(zip(sorted(self.parts), response.parts, strict=True))
        out = self._end_open()
        for part, (block, _) in self._calls.items():
            out += self._end(block, to_block(self.parts[part], part))
        if usage := to_usage(response.usage):
            out += self._step.feed(Usage(usage_to_json(usage)))
        out += self._step.feed(self._finish_of(response))
        return out + self.break_off()

    def break_off(self) -> list[Chunk]:
        """End the reply with what has come. Returns what the plugins still held."""
        self.outcome = self._step.finish()
        return list(self.outcome.chunks)

    def repaired(self, response: ModelResponse) -> ModelResponse:
        """After `finish`: `response` as the plugins left it, without calls that must not run."""
        assert self._step.reply is not None
        blocks = list(self._step.reply.content)
        if self.stopped:
            response = replace(response, state="complete", finish_reason="stop")
        runs_calls = isinstance(self.outcome, ClientCalls) and not self.stopped
        if not runs_calls and response.state != "suspended":
            blocks = [block for block in blocks if not isinstance(block, ToolCall)]
        response = with_denials(response, self._step.denied)
        if blocks == [block for _, block in sorted(self._ended.items())]:
            return response
        reason = response.finish_reason
        if reason in ("stop", "tool_call"):
            reason = "tool_call" if runs_calls else "stop"
        return replace(response, parts=to_parts(blocks, self.parts), finish_reason=reason)

    def _finish_of(self, response: ModelResponse) -> Finish:
        if response.state in ("suspended", "interrupted") and not self.stopped:
            return Finish("aborted")  # Like any failed attempt, it is forgotten if another follows.
        # pydantic-ai gives no reason where it does not know the provider's word.
        reason = response.finish_reason or (response.provider_details or {}).get("finish_reason")
        finish = Finish(_FINISH_KINDS.get(str(reason), "stop"), {"finishReason": reason})
        if finish.complete and self._calls:
            return structs.replace(finish, kind="tool-calls")
        return finish

    def _start(self, index: int, part: ModelResponsePart) -> list[Chunk]:
        block = to_block(part, index)
        out = self._begin(index, block.type)
        if isinstance(block, ToolCall):
            assert isinstance(part, ToolCallPart)
            self._calls[index] = (self._open_block, block.id)
            self._open_part = None
            out += self._arguments(index, part.args, block.name)
        elif isinstance(block, Text | Reasoning):
            out += self._prose(
                index, TextDelta if type(block) is Text else ReasoningDelta, block.text
            )
        return out

    def _begin(self, part: int, kind: str) -> list[Chunk]:
        out = self._end_open()
        self._open_part = part
        self._open_block = self._count
        self._pieces = []
        self._count += 1
        return [*out, *self._step.feed(BlockStart(self._open_block, kind))]

    def _prose(
        self, part: int, delta: type[TextDelta | ReasoningDelta], text: str | None
    ) -> Sequence[Chunk]:
        if not text:
            return ()
        if part != self._open_part:  # An earlier part goes on, which takes a new block.
            return [*self._begin(part, delta.kind), *self._prose(part, delta, text)]
        self._pieces.append(text)
        return self._step.feed(delta(self._open_block, text))

    def _arguments(self, part: int, arguments: object, name: str | None = None) -> Sequence[Chunk]:
        """Arguments that come as a mapping are carried by the block's end."""
        block, call_id = self._calls[part]
        text = arguments if isinstance(arguments, str) else ""
        return self._step.feed(ToolCallDelta(block, call_id, text, name))

    def _end_open(self) -> list[Chunk]:
        part = self._open_part
        self._open_part = None
        if part is None:
            return []
        block = to_block(self.parts[part], part)
        if isinstance(block, Text | Reasoning):
            block = structs.replace(block, text=join_text(self._pieces))
        return self._end(self._open_block, block)

    def _end(self, index: int, block: Block) -> list[Chunk]:
        self._ended[index] = block
        return list(self._step.feed(BlockEnd(index, block)))
