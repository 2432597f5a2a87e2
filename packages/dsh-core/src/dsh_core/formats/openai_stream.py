"""OpenAI chat completions, streamed or whole, to and from the model's chunks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_messages import (
    REASONING_FIELDS,
    message_from_openai,
    message_to_openai,
)
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Delta,
    Finish,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.text import join_text

_KINDS = {"tool_calls": "tool-calls", "length": "max-tokens", "error": "error"}
_REASONS = {kind: reason for reason, kind in _KINDS.items()}
_READ_FIELDS = ("content", "tool_calls", *REASONING_FIELDS)


@dataclass(slots=True)
class _OpenBlock:
    index: int
    block: Text | Reasoning | ToolCall
    parts: list[str] = field(default_factory=list)

    def end(self) -> BlockEnd:
        block, text = self.block, join_text(self.parts)
        key = "arguments" if isinstance(block, ToolCall) else "text"
        return BlockEnd(self.index, replace(block, **{key: text}))


class OpenAIDecoder:
    """Feed it each `chat.completion.chunk` of a one-choice stream, then `close` it."""

    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.usage: Json | None = None
        """As the provider sent it."""
        self.reasoning_fields: list[str] = []
        """The names under which this server sends reasoning, once it has."""
        self._count = 0
        self._prose: _OpenBlock | None = None
        self._calls: list[_OpenBlock] = []
        self._by_position: dict[Any, _OpenBlock] = {}

    @property
    def prose_parts(self) -> list[str]:
        """The pieces of the text or reasoning block that is open."""
        return self._prose.parts if self._prose else []

    def feed(self, raw: Any) -> list[Chunk]:
        """Block starts, deltas and ends. Raises `InputError` for a chunk of another shape."""
        try:
            if isinstance(usage := raw.get("usage"), dict):
                self.usage = usage
            if not (choices := raw.get("choices")):
                return []
            (choice,) = choices
            delta = choice.get("delta") or {}
            text = delta.get("content")
            out: list[Chunk] = []
            if text is not None and type(text) is not str:
                raise TypeError('"content" is not text')
            if len(delta) > 1 or not text:
                self._read_reasoning(delta, out)
            if text:
                out.append(TextDelta(self._add_prose(Text, text, out), text))
            for call in delta.get("tool_calls") or ():
                self._read_call(call, out)
            if reason := choice.get("finish_reason"):
                self.finish_reason = str(reason)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"not a chunk of a one-choice chat completion: {error}") from None
        return out

    def close(self) -> list[Chunk]:
        """The last block ends, the usage and the finish; nothing if the stream was cut."""
        if self.finish_reason is None:
            return []
        blocks = [*self._calls, *filter(None, [self._prose])]
        ends: list[Chunk] = [block.end() for block in sorted(blocks, key=lambda b: b.index)]
        kind = _KINDS.get(self.finish_reason, "stop")
        if kind == "stop" and self._calls:  # As with a forced `tool_choice`.
            kind = "tool-calls"
        usage = [Usage(_usage_from_openai(self.usage))] if self.usage else []
        return [*ends, *usage, provider_finish(kind, self.finish_reason)]

    def _read_reasoning(self, delta: Json, out: list[Chunk]) -> None:
        names = [name for name in REASONING_FIELDS if isinstance(delta.get(name), str)]
        text = max((delta[name] for name in names), key=len, default="")
        # Providers that want reasoning back want the field even when it stayed empty.
        if text or (names and not self._count and not delta.get("content")):
            self.reasoning_fields = names
            index = self._add_prose(Reasoning, text, out)
            if text:
                out.append(ReasoningDelta(index, text))

    def _add_prose(self, kind: type[Text | Reasoning], text: str, out: list[Chunk]) -> int:
        prose = self._prose
        if prose is None or type(prose.block) is not kind:
            named = kind is Reasoning and self.reasoning_fields != ["reasoning_content"]
            extra = {"fields": self.reasoning_fields} if named else None
            prose = self._prose = self._start(kind("", extra=extra), out)
        prose.parts.append(text)
        return prose.index

    def _start(self, block: Text | Reasoning | ToolCall, out: list[Chunk]) -> _OpenBlock:
        """Calls stay open to the end, since the deltas of parallel ones may alternate."""
        if self._prose:
            out.append(self._prose.end())
            self._prose = None
        out.append(BlockStart(self._count, block.type))
        self._count += 1
        return _OpenBlock(self._count - 1, block)

    def _read_call(self, raw: Json, out: list[Chunk]) -> None:
        function = raw.get("function") or {}
        if raw.get("type") not in (None, "", "function"):
            raise TypeError(f"a call of type {raw['type']!r}")
        call_id, name = str(raw.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else dump_json(arguments).decode()
        extra = other_fields(raw, "index", "id", "type", "function")
        known = self._by_position.get(raw.get("index"))
        call = known.block if known else None
        # Some servers number every call 0, and only a new id with a name tells them apart.
        if not known or not isinstance(call, ToolCall) or (name and call_id not in ("", call.id)):
            call = ToolCall(call_id, "", "")
            known = self._by_position[raw.get("index")] = self._start(call, out)
            self._calls.append(known)
        name = "" if name == call.name else name
        if name or extra:
            merged = (call.extra or {}) | extra if extra else call.extra
            known.block = replace(call, name=call.name + name, extra=merged)
        known.parts.append(arguments)
        whole_name = call.name + name if name else None
        out.append(ToolCallDelta(known.index, call.id, arguments, whole_name, extra))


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
        reason = finish_reason(finish)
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
        return True

    def _delta(self, delta: Delta) -> Json:
        if isinstance(delta, TextDelta):
            return {"content": delta.text}
        if isinstance(delta, ReasoningDelta):
            return dict.fromkeys(self.decoder.reasoning_fields or REASONING_FIELDS[:1], delta.text)
        key = (delta.index, delta.id)
        first = key not in self._positions
        call: Json = {"index": self._positions.setdefault(key, len(self._positions))}
        if first:
            call.update(id=delta.id, type="function")
        name = {"name": delta.name} if delta.name else {}
        call["function"] = name | {"arguments": delta.arguments_delta}
        return {"tool_calls": [call | (delta.extra or {})]}

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return _envelope(self._latest) | {"choices": [choice]}


def provider_finish(kind: str, reason: str) -> Finish:
    return Finish(kind, {"finishReason": reason, "sentAs": kind})


def original_reason(finish: Finish) -> str | None:
    """The provider's own word, such as `content_filter`, unless a plugin changed the outcome."""
    detail = finish.detail or {}
    return str(detail["finishReason"]) if detail.get("sentAs") == finish.kind else None


def finish_reason(finish: Finish) -> str:
    return original_reason(finish) or _REASONS.get(finish.kind, "stop")


def completion_to_chunks(raw: Any) -> list[Chunk]:
    """A whole one-choice `chat.completion`, as the stream that it would have been."""
    try:
        (choice,) = raw["choices"]
        calls = enumerate(choice["message"].get("tool_calls") or ())
        delta = choice["message"] | {"tool_calls": [c | {"index": at} for at, c in calls]}
        reason = choice.get("finish_reason") or "stop"
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"not a one-choice chat completion: {error!r}") from None
    decoder = OpenAIDecoder()
    chunk = {"choices": [{"delta": delta, "finish_reason": reason}], "usage": raw.get("usage")}
    return decoder.feed(chunk) + decoder.close()


def completion_with(raw: Json, blocks: Sequence[Block], finish: Finish) -> Json:
    """The completion `raw` with other content: itself, if that is what it holds already."""
    choice = raw["choices"][0]
    new = Message(tuple(b for b in blocks if not isinstance(b, Opaque)), role="assistant")
    old = message_from_openai({"role": "assistant"} | choice["message"])
    if (old.text, old.reasoning, old.tool_calls) == (new.text, new.reasoning, new.tool_calls):
        return raw
    message = (other_fields(choice["message"], *_READ_FIELDS) or {}) | message_to_openai(new)
    changed = {"message": message, "finish_reason": finish_reason(finish)}
    return raw | {"choices": [choice | changed]}


def _envelope(raw: Json) -> Json:
    return other_fields(raw, "choices", "usage") or {}


def _unnumbered(deltas: Sequence[Delta]) -> list[Delta]:
    return [replace(delta, index=0) for delta in deltas]


def _usage_from_openai(usage: Json) -> Json:
    """DSH counts cached input apart from the rest."""
    details = usage.get("prompt_tokens_details")
    cached = details.get("cached_tokens") if isinstance(details, dict) else 0
    prompt, output, cached = (
        count if type(count) is int else 0
        for count in (usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)
    )
    return {"inputTokens": prompt - cached, "outputTokens": output, "cacheReadTokens": cached}
