"""The model's chunks and blocks as OpenAI chat completions, streamed or whole."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_messages import (
    IN_CONTENT,
    REASONING_FIELDS,
    message_from_openai,
    message_to_openai,
    thinking_part,
)
from dsh_core.formats.openai_stream import FINISH_KINDS, OpenAIDecoder, original_reason
from dsh_core.model.chunks import Chunk, Delta, Finish, ReasoningDelta, TextDelta, ToolCallDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message, Opaque

_REASONS = {kind: reason for reason, kind in FINISH_KINDS.items()}
_READ_FIELDS = ("content", "tool_calls", *REASONING_FIELDS)


class OpenAIEncoder:
    """Turns chunks back into `chat.completion.chunk` objects.

    For each upstream chunk, call `relay` with it and with what the pipeline made of it. At the
    end, `encode` what the pipeline released, then send `finish`.
    """

    def __init__(self, decoder: OpenAIDecoder) -> None:
        self.decoder = decoder
        """Replace it to carry on the same stream with another upstream reply."""
        self._latest: Json = {"object": "chat.completion.chunk"}
        self._positions: dict[tuple[int, str], int] = {}
        self._names: dict[tuple[int, str], str] = {}

    def relay(self, raw: Json, decoded: Sequence[Chunk], out: Sequence[Chunk]) -> list[Json]:
        """The chunks to send for `raw`, without its finish reason: `[raw]` if nothing changed."""
        previous, self._latest = self._latest, raw
        if len(out) == 1 == len(decoded) and not self.decoder.finish_reason:
            sent_on, read = out[0], decoded[0]
            if sent_on is read and type(read) is not ToolCallDelta:  # Most of any stream.
                return [raw]
        if not raw.get("choices"):
            return [*self.encode(out), raw]
        choice = raw["choices"][0]
        delta = choice.get("delta") or {}
        if not choice.get("finish_reason") and self._unchanged(delta, decoded, out):
            return [raw]
        rest = choice | {"delta": other_fields(delta, *_READ_FIELDS) or {}, "finish_reason": None}
        if choice.get("finish_reason"):
            rest = {"index": choice.get("index", 0), "delta": rest["delta"], "finish_reason": None}
            rest |= {"logprobs": choice["logprobs"]} if choice.get("logprobs") else {}
            raw = other_fields(raw, "usage") or {}
        sent = self.encode(out)
        if sent:
            rest["delta"] |= sent.pop(0)["choices"][0]["delta"]
        says_more = any(rest["delta"].values()) or any(v for k, v in rest.items() if k != "delta")
        if says_more or (not choice.get("finish_reason") and _envelope(previous) != _envelope(raw)):
            sent.insert(0, raw | {"choices": [rest]})
        return sent

    def encode(self, chunks: Iterable[Chunk]) -> list[Json]:
        """One object for each delta. Other chunks have no form here."""
        deltas = (self._delta(chunk) for chunk in chunks if isinstance(chunk, Delta))
        return [self._chunk(delta) for delta in deltas]

    def finish(self, finish: Finish, raw: Json | None = None) -> Json:
        """The finishing chunk, made from the upstream one if given: itself if nothing changed."""
        reason = _finish_reason(finish)
        if raw is None:
            return self._chunk({}, reason)
        choice = raw["choices"][0]
        if choice["finish_reason"] == reason and not any((choice.get("delta") or {}).values()):
            return raw
        spent = {"logprobs": None} if choice.get("logprobs") else {}
        return raw | {"choices": [choice | spent | {"delta": {}, "finish_reason": reason}]}

    def _unchanged(self, delta: Json, decoded: Sequence[Chunk], out: Sequence[Chunk]) -> bool:
        before, after = ([c for c in chunks if isinstance(c, Delta)] for chunks in (decoded, out))
        # The host may renumber blocks, which OpenAI's form does not show.
        if before != after and _unnumbered(before) != _unnumbered(after):
            return False
        calls = [chunk for chunk in after if isinstance(chunk, ToolCallDelta)]
        positions = dict(self._positions)
        for call, raw in zip(calls, delta.get("tool_calls") or (), strict=True):
            if positions.setdefault((call.index, call.id), len(positions)) != raw.get("index"):
                return False
        self._positions = positions
        self._names |= {(call.index, call.id): call.name for call in calls if call.name}
        return True

    def _delta(self, delta: Delta) -> Json:
        if isinstance(delta, TextDelta):
            return {"content": delta.text}
        if isinstance(delta, ReasoningDelta) and self.decoder.reasoning_fields == [IN_CONTENT]:
            return {"content": [thinking_part(delta.text)]}
        if isinstance(delta, ReasoningDelta):
            return dict.fromkeys(self.decoder.reasoning_fields or REASONING_FIELDS[:1], delta.text)
        key = (delta.index, delta.id)
        first = key not in self._positions
        call: Json = {"index": self._positions.setdefault(key, len(self._positions))}
        if first:
            call.update(id=delta.id, type="function")
        # A delta has the whole name so far, while clients join the pieces that they get.
        piece = (delta.name or "").removeprefix(self._names.get(key, ""))
        name = {"name": piece} if piece else {}
        if delta.name:
            self._names[key] = delta.name
        call["function"] = name | {"arguments": delta.arguments_delta}
        return {"tool_calls": [call | (delta.extra or {})]}

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return _envelope(self._latest) | {"choices": [choice]}


def completion_with(raw: Json, blocks: Sequence[Block], finish: Finish) -> Json:
    """The completion `raw` with other content: itself, if that is what it holds already."""
    choice = raw["choices"][0]
    new = Message(tuple(b for b in blocks if not isinstance(b, Opaque)), role="assistant")
    if _says_the_same(choice["message"], new):
        reason = _finish_reason(finish)
        is_same = reason == (choice.get("finish_reason") or "stop")
        return raw if is_same else raw | {"choices": [choice | {"finish_reason": reason}]}
    message = (other_fields(choice["message"], *_READ_FIELDS) or {}) | message_to_openai(new)
    changed = {"message": message, "finish_reason": _finish_reason(finish)}
    return raw | {"choices": [choice | changed]}


def _says_the_same(raw: Json, new: Message) -> bool:
    try:
        old = message_from_openai({"role": "assistant"} | raw)
    except InputError:  # Such as a call with no name.
        return False
    return (old.text, old.reasoning, old.tool_calls) == (new.text, new.reasoning, new.tool_calls)


def _envelope(raw: Json) -> Json:
    return other_fields(raw, "choices", "usage") or {}


def _unnumbered(deltas: Sequence[Delta]) -> list[Delta]:
    return [replace(delta, index=0) for delta in deltas]


def _finish_reason(finish: Finish) -> str:
    return original_reason(finish) or _REASONS.get(finish.kind, "stop")
