"""OpenAI chat completions, streamed or whole, as the model's chunks."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_messages import IN_CONTENT, REASONING_FIELDS
from dsh_core.formats.openai_signed import SIGNED_FIELDS, add_piece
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
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, is_json
from dsh_core.model.messages import Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.text import join_text

FINISH_KINDS: dict[str, FinishKind] = {
    "tool_calls": "tool-calls",
    "length": "max-tokens",
    "error": "error",
}
_OTHER_ANSWERS = ("refusal", "images", "audio")


@dataclass(slots=True)
class _OpenBlock:
    index: int
    block: Text | Reasoning | ToolCall
    parts: list[str] = field(default_factory=list)

    def is_followed_by(self, call_id: str, name: str) -> bool:
        """Some servers number every call 0, and only a new id or name tells them apart."""
        assert isinstance(self.block, ToolCall)
        if not name or call_id not in ("", self.block.id):
            return bool(name)
        return name != self.block.name and bool(self.block.name) and is_json(join_text(self.parts))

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
        self.signed: dict[str, list[Any]] = {}
        """By field, the signed blocks that the provider wants back."""
        self._count = 0
        self._prose: _OpenBlock | None = None
        self._calls: list[_OpenBlock] = []
        self._by_position: dict[Any, _OpenBlock] = {}
        self._answered_otherwise = False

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
                text = self._read_parts(text, out)
            if len(delta) > 1 or not text:
                self._read_reasoning(delta, out)
                self._answered_otherwise |= any(map(delta.get, _OTHER_ANSWERS))
            if text:
                out.append(TextDelta(self._add_prose(Text, text, out), text))
            for call in delta.get("tool_calls") or ():
                self._read_call(call, out)
            if reason := choice.get("finish_reason"):
                self.finish_reason = str(reason)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"not a chunk of a one-choice chat completion: {error}") from None
        return out

    def feed_whole(self, raw: Any) -> list[Chunk]:
        """A whole one-choice `chat.completion`, as the stream that it would have been."""
        try:
            (choice,) = raw["choices"]
            calls = enumerate(choice["message"].get("tool_calls") or ())
            delta = choice["message"] | {"tool_calls": [c | {"index": at} for at, c in calls]}
            self.signed = {name: list(delta.pop(name)) for name in SIGNED_FIELDS if delta.get(name)}
            reason = choice.get("finish_reason") or "stop"
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"not a one-choice chat completion: {error!r}") from None
        choices = [{"delta": delta, "finish_reason": reason}]
        return self.feed({"choices": choices, "usage": raw.get("usage")}) + self.close()

    def imply_finish(self) -> None:
        """For a server that ends its stream properly, and never says why.

        Its own calls count if they are whole. Its text may have been cut, so nothing is made of it.
        """
        calls = [call.end().block for call in self._calls]
        are_whole = all(isinstance(call, ToolCall) and is_json(call.arguments) for call in calls)
        self.finish_reason = "tool_calls" if calls and are_whole else "unknown"

    def close(self) -> list[Chunk]:
        """The last block ends, the usage and the finish; nothing if the stream was cut."""
        if self.finish_reason is None:
            return []
        blocks = [*self._calls, *filter(None, [self._prose])]
        ends: list[Chunk] = [block.end() for block in sorted(blocks, key=lambda b: b.index)]
        if self._answered_otherwise:  # Plugins take an image for an answer, and leave it alone.
            ends += [BlockStart(self._count, "image"), BlockEnd(self._count, Opaque("image"))]
        kind = FINISH_KINDS.get(self.finish_reason, "stop")
        if kind == "stop" and self._calls:  # As with a forced `tool_choice`.
            kind = "tool-calls"
        usage = [Usage(_usage_from_openai(self.usage))] if self.usage else []
        return [*ends, *usage, provider_finish(kind, self.finish_reason)]

    def for_history(self, reply: Message) -> Message:
        """`reply`, made of these chunks, as the provider wants it back."""
        blocks = tuple(block for block in reply.content if not isinstance(block, Opaque))
        if self.reasoning_fields and not any(isinstance(block, Reasoning) for block in blocks):
            blocks = (Reasoning("", extra=self._reasoning_extra()), *blocks)
        return replace(reply, content=blocks, extra=dict(self.signed) or None)

    def _read_parts(self, parts: Any, out: list[Chunk]) -> str:
        """Mistral's `content` is a list, with the thinking in it. Returns its text."""
        if not isinstance(parts, list):
            raise TypeError('"content" is neither text nor a list')
        for part in parts:
            if part["type"] == "thinking":
                thought = part["thinking"]
                text = thought if isinstance(thought, str) else _texts_of(thought)
                self.reasoning_fields = [IN_CONTENT]
                out.append(ReasoningDelta(self._add_prose(Reasoning, text, out), text))
            elif part["type"] != "text":
                self._answered_otherwise = True
        return _texts_of(parts)

    def _reasoning_extra(self) -> Json | None:
        fields = self.reasoning_fields
        return None if fields == ["reasoning_content"] else {"fields": fields}

    def _read_reasoning(self, delta: Json, out: list[Chunk]) -> None:
        for name in SIGNED_FIELDS:
            for piece in delta[name] if isinstance(delta.get(name), list) else ():
                add_piece(self.signed.setdefault(name, []), piece)
        names = [name for name in REASONING_FIELDS if isinstance(delta.get(name), str)]
        text = max((delta[name] for name in names), key=len, default="")
        # Providers that want reasoning back want the field even when it stayed empty.
        self.reasoning_fields = self.reasoning_fields or names
        if text or (names and not self._count and not delta.get("content")):
            self.reasoning_fields = names
            index = self._add_prose(Reasoning, text, out)
            if text:
                out.append(ReasoningDelta(index, text))

    def _add_prose(self, kind: type[Text | Reasoning], text: str, out: list[Chunk]) -> int:
        prose = self._prose
        if prose is None or type(prose.block) is not kind:
            extra = self._reasoning_extra() if kind is Reasoning else None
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
        if not known or not isinstance(call, ToolCall) or known.is_followed_by(call_id, name):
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


def _texts_of(parts: list[Json]) -> str:
    return "".join(part["text"] for part in parts if part["type"] == "text")


def provider_finish(kind: FinishKind, reason: str) -> Finish:
    return Finish(kind, {"finishReason": reason, "sentAs": kind})


def original_reason(finish: Finish) -> str | None:
    """The provider's own word, such as `content_filter`, unless a plugin changed the outcome."""
    detail = finish.detail or {}
    return str(detail["finishReason"]) if detail.get("sentAs") == finish.kind else None


def _usage_from_openai(usage: Json) -> Json:
    """DSH counts cached input apart from the rest."""
    details = usage.get("prompt_tokens_details")
    cached = details.get("cached_tokens") if isinstance(details, dict) else 0
    prompt, output, cached = (
        count if type(count) is int else 0
        for count in (usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)
    )
    return {"inputTokens": prompt - cached, "outputTokens": output, "cacheReadTokens": cached}
