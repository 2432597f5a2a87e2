"""Takes one OpenAI reply through the pipeline."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from msgspec.structs import replace

from dsh_core.formats.openai_stream import OpenAIDecoder, completion_to_chunks
from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message, ToolCall
from dsh_core.runtime.pipeline import Pipeline

Prose: TypeAlias = TextDelta | ReasoningDelta
_DETAILS = "reasoning_details"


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
        self._details: list[Json] = []

    def feed(self, chunk: Any) -> list[Prose]:
        return self._run(self._decoder.feed(self._prepared(chunk, "delta")))

    def feed_whole(self, completion: Any) -> None:
        self._run(completion_to_chunks(self._prepared(completion, "message")))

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
        return replace(message, extra={_DETAILS: self._details}) if self._details else message

    def _run(self, chunks: Iterable[Chunk]) -> list[Prose]:
        feed = self._pipeline.feed
        return [out for chunk in chunks for out in feed(chunk) if isinstance(out, Prose)]

    def _prepared(self, value: Any, key: str) -> Any:
        """Reads the two fields that are not blocks: a refusal, and signed reasoning."""
        raw = as_json(value)
        try:
            body = raw["choices"][0][key]
            refusal, details = body.get("refusal"), body.get(_DETAILS)
        except (AttributeError, LookupError, TypeError):
            return raw  # It has no choice, or the decoder will say what is wrong with it.
        for detail in details or ():
            self._add_detail(detail, whole=key == "message")
        if refusal and not body.get("content"):
            return raw | {"choices": [raw["choices"][0] | {key: body | {"content": refusal}}]}
        return raw

    def _add_detail(self, detail: Json, whole: bool) -> None:
        """OpenRouter wants each entry back in one piece, as its signature covers the whole."""
        last = self._details[-1] if self._details else {}
        same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if whole or not same or "data" in detail:
            self._details.append(dict(detail))
            return
        for name, value in detail.items():
            if value:
                last[name] = (
                    (last.get(name) or "") + value if name in ("text", "summary") else value
                )
