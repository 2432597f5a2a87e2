"""Takes one OpenAI reply through a step."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from dsh_core.engine import Again, ClientCalls, Done, Failed, Step
from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta
from dsh_core.model.events import TurnEndReason

Prose: TypeAlias = TextDelta | ReasoningDelta


class UnfinishedReplyError(RuntimeError):
    """The provider's reply broke off, or ended in an error. It is not in the history."""


def as_json(value: Any) -> Any:
    """The `openai` client's objects are pydantic models. Dicts are welcome too."""
    dump = getattr(value, "model_dump", None)
    return dump(exclude_none=True, warnings=False) if dump else value


class Reader:
    def __init__(self, step: Step) -> None:
        self.outcome: Again | ClientCalls | Done | Failed | None = None
        self.has_output = False
        self._step = step
        self._decoder = OpenAIDecoder()

    @property
    def stopped(self) -> bool:
        return self._step.stopped

    @property
    def failed(self) -> bool:
        return isinstance(self.outcome, Failed)

    @property
    def end_reason(self) -> TurnEndReason:
        """For a turn that is given up after this reply broke off."""
        return "error" if self.outcome and self.outcome.finish.kind == "error" else "aborted"

    def feed(self, chunk: Any) -> list[Prose]:
        return self._run(self._decoder.feed(_with_refusal(chunk, "delta")))

    def feed_whole(self, completion: Any) -> None:
        self._run(self._decoder.feed_whole(_with_refusal(completion, "message")))

    def finish(self) -> list[Prose]:
        """At the end of the stream. It may do I/O."""
        return self._run(self._decoder.close()) + self.break_off()

    def break_off(self) -> list[Prose]:
        """End the reply with what has come. Returns what the plugins still held."""
        self.outcome = self._step.finish(self._decoder.for_history)
        return [chunk for chunk in self.outcome.chunks if isinstance(chunk, Prose)]

    def _run(self, chunks: Iterable[Chunk]) -> list[Prose]:
        feed = self._step.feed
        prose = [out for chunk in chunks for out in feed(chunk) if isinstance(out, Prose)]
        if prose:
            self.has_output = True
        return prose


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
