"""Takes one reply through a step: its tokens as they stream, and then the finished message."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.messages.ai import UsageMetadata, add_ai_message_chunks
from langchain_core.outputs import ChatGenerationChunk

from dsh_core import (
    Block,
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    Json,
    Message,
    Opaque,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
    ToolCall,
    Usage,
    join_text,
    replace,
)
from dsh_core.engine import Outcome, Session, Step, TurnStoppedError, is_for_client
from dsh_core.frontends.langchain.items import unwrapped
from dsh_core.frontends.langchain.messages import Place, arguments_of, blocks_of, extra_of
from dsh_core.frontends.langchain.tokens import TokenStream

_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_AT_THE_LIMIT = ("length", "max_tokens", "context_exceeded")
_FILTERED = ("content_filter", "refusal")


class HangUpError(Exception):
    """Ends the provider's call after a `Stop`."""


class ReplyReader(BaseCallbackHandler):
    run_inline = True
    raise_error = True

    def __init__(self, session: Session, step: Step, tokens: TokenStream) -> None:
        self.stop: TurnStoppedError | None = None
        """After `finish`: why a plugin stopped the turn at this reply."""
        self._session = session
        self._step = step
        self._tokens = tokens
        self._pieces: list[AIMessageChunk] = []
        self._fed: list[tuple[Place, Block]] = []
        self._open: list[str] = []
        """The text so far of the last block in `_fed`, if that is still streaming."""

    def on_chat_model_start(
        self, *_: Any, tags: Any = None, metadata: Any = None, **__: Any
    ) -> None:
        self._tokens.begin_round(tags or (), metadata or {})
        if self._pieces:  # A model with fallbacks has begun again.
            self._step.restart()
            self._pieces, self._fed, self._open = [], [], []

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        piece = chunk.message if isinstance(chunk, ChatGenerationChunk) else None
        if not isinstance(piece, AIMessageChunk):
            return
        self._tokens.note(piece)
        self._pieces.append(piece)
        given: list[Chunk] = []
        out: list[Chunk] = []
        for place, block in blocks_of(piece):
            if isinstance(block, Text | Reasoning) and block.text:
                out += self._go_on_at(place, block)
                delta = TextDelta if isinstance(block, Text) else ReasoningDelta
                given.append(delta(len(self._fed) - 1, block.text))
                self._open.append(block.text)
                out += self._step.feed(given[-1])
        is_unchanged = _prose(out) == _prose(given) and not piece.tool_call_chunks
        self._tokens.show(out, piece if is_unchanged else None)
        if self._step.stopped:
            raise HangUpError("a plugin has stopped the turn")

    def so_far(self) -> AIMessage:
        reply = message_chunk_to_message(self._merged())
        assert isinstance(reply, AIMessage)
        return reply

    def finish(self, reply: AIMessage) -> Outcome:
        # LangChain closes the brackets of streamed arguments, also of those that were cut.
        pieces = [piece for piece in self._pieces if piece.tool_call_chunks]
        calls = add_ai_message_chunks(*pieces).tool_call_chunks if pieces else []
        written = {str(call["id"]): call["args"] for call in calls}
        blocks = list(blocks_of(reply, written if len(written) == len(calls) else None))
        if self._step.stopped and self._open and isinstance(self._fed[-1][1], Reasoning):
            # Its signature never came, and the provider would refuse it without one.
            self._fed[-1] = (("reasoning", None), Reasoning(join_text(self._open)))
        out = self._end_open() + self._add_whole(blocks)
        if reply.usage_metadata and reply.usage_metadata["input_tokens"]:
            out += self._step.feed(_usage(reply.usage_metadata))
        # Signatures and citations come after the text that they belong to.
        whole = {place: block for place, block in blocks if place[1] is not None}
        replays = [whole.get(place, block).replay or {} for place, block in self._fed]
        finish = replace(self._finish_of(reply), replay_state={"blocks": replays})
        out += self._step.feed(finish)

        def for_history(message: Message) -> Message:
            if stop := self._session.inbox.stop:  # The turn's end, which comes next, forgets it.
                self.stop = TurnStoppedError(stop.text, stop.plugin, stop.failed)
            return replace(message, content=self.runnable(message.content), extra=extra_of(reply))

        outcome = self._step.finish(for_history)
        self._tokens.show([*out, *outcome.chunks])
        return outcome

    def runnable(self, blocks: Iterable[Block]) -> tuple[Block, ...]:
        """After `finish`: without the calls of a reply that was cut, which LangChain would run."""
        reply = self._step.reply
        runs = reply is not None and reply.finish.kind == "tool-calls"
        return tuple(block for block in blocks if runs or not isinstance(block, ToolCall))

    def _merged(self) -> AIMessageChunk:
        self._pieces[:] = [add_ai_message_chunks(*self._pieces)]
        return self._pieces[0]

    def _go_on_at(self, place: Place, block: Block) -> list[Chunk]:
        if self._open and self._fed[-1][0] == place:
            return []
        out = self._end_open()
        if place[1] is not None:  # What came in between, such as a web search, keeps its place.
            earlier = takewhile(lambda pair: pair[0] != place, blocks_of(self._merged()))
            out += self._add_whole(earlier)
        self._fed.append((place, block))
        return [*out, *self._step.feed(BlockStart(len(self._fed) - 1, block.type))]

    def _end_open(self) -> list[Chunk]:
        if not self._open:
            return []
        block = replace(self._fed[-1][1], text=join_text(self._open))
        self._open = []
        return list(self._step.feed(BlockEnd(len(self._fed) - 1, block)))

    def _add_whole(self, blocks: Iterable[tuple[Place, Block]]) -> list[Chunk]:
        """Feeds those that have not streamed."""
        places = {place for place, _ in self._fed}
        streamed = {b.type for _, b in self._fed if isinstance(b, Text | Reasoning) and b.text}
        out: list[Chunk] = []
        for place, block in blocks:
            is_prose = isinstance(block, Text | Reasoning) and block.text
            if place in places or (is_prose and block.type in streamed):
                continue
            out += self._step.feed(BlockStart(len(self._fed), block.type))
            out += self._step.feed(BlockEnd(len(self._fed), block))
            self._fed.append((place, block))
        return out

    def _finish_of(self, reply: AIMessage) -> Finish:
        metadata = reply.response_metadata
        reason = metadata.get("normalized_finish_reason", "other")
        if reason == "other":
            # A stream that never says why it ended may have been cut.
            unsaid = "unknown" if self._pieces and "model_provider" in metadata else "stop"
            reason = str(next(filter(None, map(metadata.get, _REASON_KEYS)), unsaid)).lower()
        finish = Finish(
            "max-tokens" if reason in _AT_THE_LIMIT else "stop", {"finishReason": reason}
        )
        calls = [block for _, block in self._fed if isinstance(block, ToolCall)]
        are_whole = reason not in (*_AT_THE_LIMIT, *_FILTERED) and None not in map(
            arguments_of, calls
        )
        if finish.complete and any(_waits_for_the_program(block) for _, block in self._fed):
            return Finish("tool-calls", {"finishReason": reason, "opaqueCalls": True})
        runs = calls and (finish.complete or are_whole)
        return replace(finish, kind="tool-calls") if runs else finish


def _waits_for_the_program(block: Block) -> bool:
    """Such as a request for approval. No hidden round may go on without its answer."""
    part = (block.replay or {}).get("part", {})
    return isinstance(block, Opaque) and is_for_client(unwrapped(part))


def _prose(chunks: Iterable[Chunk]) -> list[tuple[str, str]]:
    return [(c.kind, c.text) for c in chunks if isinstance(c, TextDelta | ReasoningDelta)]


def _usage(usage: UsageMetadata) -> Usage:
    """LangChain counts cached tokens as input too."""
    details: Json = dict(usage.get("input_token_details", {}))
    read = details.get("cache_read") or 0
    written = details.get("cache_creation") or 0
    written += sum(count or 0 for name, count in details.items() if name.startswith("ephemeral_"))
    return Usage(
        {
            "inputTokens": max(usage["input_tokens"] - read - written, 0),
            "outputTokens": usage["output_tokens"],
            "cacheReadTokens": read,
            "cacheWriteTokens": written,
        }
    )
