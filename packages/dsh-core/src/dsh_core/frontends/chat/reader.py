"""Takes one OpenAI reply through the pipeline."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from msgspec.structs import replace

from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta
from dsh_core.model.messages import Message, ToolCall
from dsh_core.runtime.steps.pipeline import Pipeline

Prose: TypeAlias = TextDelta | ReasoningDelta


class UnfinishedReplyError(RuntimeError):
    """The provider's reply broke off, or ended in an error. It is not in the history."""


def as_json(value: Any) -> Any:
    """The `openai` client's objects are pydantic models. Dicts are welcome too."""
    dump = getattr(value, "model_dump", None)
    return dump(exclude_none=True, warnings=False) if dump else value


class Reader:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._decoder = OpenAIDecoder()

    def feed(self, chunk: Any) -> list[Prose]:
        return self._run(self._decoder.feed(_with_refusal(chunk, "delta")))

    def feed_whole(self, completion: Any) -> None:
        self._run(self._decoder.feed_whole(_with_refusal(completion, "message")))

    def finish(self) -> list[Prose]:
        """At the end of the stream. It may do I/O."""
        return self._run(self._decoder.close()) + self.break_off("error")

    def break_off(self, kind: str) -> list[Prose]:
        """What the plugins still held. After the finish it does nothing."""
        return [chunk for chunk in self._pipeline.close(kind) if isinstance(chunk, Prose)]

    @property
    def outcome(self) -> str:
        reply = self._pipeline.reply
        return reply.finish.kind if reply else "aborted"

    @property
    def failed(self) -> bool:
        return self.outcome in ("error", "aborted")

    def message(self) -> Message:
        message = self._pipeline.message()
        if self.outcome == "max-tokens":  # Any of its calls may be cut short.
            kept = tuple(block for block in message.content if not isinstance(block, ToolCall))
            message = replace(message, content=kept)
        return self._decoder.for_history(message)

    def _run(self, chunks: Iterable[Chunk]) -> list[Prose]:
        feed = self._pipeline.feed
        return [out for chunk in chunks for out in feed(chunk) if isinstance(out, Prose)]


def _with_refusal(value: Any, key: str) -> Any:
    """A refusal is shown and kept as the reply's text."""
    raw = as_json(value)
    try:
        body = raw["choices"][0][key]
        refusal = body.get("refusal")
    except (AttributeError, LookupError, TypeError):
        return raw  # It has no choice, or the decoder will say what is wrong with it.
    if refusal and not body.get("content"):
        return raw | {"choices": [raw["choices"][0] | {key: body | {"content": refusal}}]}
    return raw
