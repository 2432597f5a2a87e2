"""Stream chunks to and from DSH's JSON."""

from typing import Any, TypeVar

import msgspec

from dsh_core.formats.dsh_messages import block_from_json, block_to_json, other_fields, with_extra
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    UnknownChunk,
    Usage,
)
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.model_info import TokenUsage

_USAGE_KEYS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_T = TypeVar("_T")
_decode_delta = msgspec.json.Decoder(TextDelta | ReasoningDelta | ToolCallDelta).decode


def decode_chunk(line: bytes) -> Chunk:
    """One JSON document as a chunk. Plain deltas take a single call into msgspec."""
    try:
        chunk: Chunk = _decode_delta(line)
    except (ValueError, RecursionError):
        chunk = chunk_from_json(load_json(line))
    return chunk


def encode_chunk(chunk: Chunk) -> bytes:
    if isinstance(chunk, (TextDelta, ReasoningDelta)) and chunk.extra is None:
        return dump_json(chunk)
    return dump_json(chunk_to_json(chunk))


def chunk_from_json(raw: Any) -> Chunk:
    if not isinstance(raw, dict) or not isinstance(kind := raw.get("type"), str):
        raise InputError('a chunk must be a JSON object with a "type"')

    def need(key: str, expected: type[_T]) -> _T:
        if not isinstance(value := raw.get(key), expected):
            raise InputError(f'a {kind} chunk needs "{key}" of type {expected.__name__}')
        return value

    def rest(*known: str) -> Json | None:
        return other_fields(raw, "type", *known)

    if kind in ("text-delta", "reasoning-delta"):
        delta = TextDelta if kind == "text-delta" else ReasoningDelta
        return delta(need("index", int), need("text", str), rest("index", "text"))
    if kind == "tool-call-delta":
        return ToolCallDelta(
            need("index", int),
            str(raw.get("id") or ""),
            need("argumentsDelta", str),
            None if raw.get("name") is None else need("name", str),
            rest("index", "id", "argumentsDelta", "name"),
        )
    if kind == "block-start":
        return BlockStart(need("index", int), need("blockType", str), rest("index", "blockType"))
    if kind == "block-end":
        block = block_from_json(need("block", dict))
        return BlockEnd(need("index", int), block, rest("index", "block"))
    if kind == "usage":
        return Usage(need("usage", dict), rest("usage"))
    if kind == "finish":
        reason = need("reason", dict)
        if not isinstance(reason.get("kind"), str):
            raise InputError('a finish chunk needs "reason": {"kind": …}')
        detail, extra = other_fields(reason, "kind"), rest("reason", "replayState")
        return Finish(reason["kind"], detail, raw.get("replayState"), extra)
    return UnknownChunk(raw)


def chunk_to_json(chunk: Chunk) -> Json:
    raw: Json
    if isinstance(chunk, (TextDelta, ReasoningDelta)):
        raw = {"type": f"{chunk.kind}-delta", "index": chunk.index, "text": chunk.text}
    elif isinstance(chunk, ToolCallDelta):
        raw = {"type": "tool-call-delta", "index": chunk.index, "id": chunk.id}
        if chunk.name is not None:
            raw["name"] = chunk.name
        raw["argumentsDelta"] = chunk.arguments_delta
    elif isinstance(chunk, BlockStart):
        raw = {"type": "block-start", "index": chunk.index, "blockType": chunk.block_type}
    elif isinstance(chunk, BlockEnd):
        raw = {"type": "block-end", "index": chunk.index, "block": block_to_json(chunk.block)}
    elif isinstance(chunk, Usage):
        raw = {"type": "usage", "usage": chunk.usage}
    elif isinstance(chunk, Finish):
        raw = {"type": "finish", "reason": {"kind": chunk.kind, **(chunk.detail or {})}}
        if chunk.replay_state is not None:
            raw["replayState"] = chunk.replay_state
    elif isinstance(chunk, UnknownChunk):
        return chunk.raw
    else:
        raise TypeError(f"{chunk!r} passes between stages and has no JSON form")
    return with_extra(raw, chunk.extra)


def usage_from_json(raw: Json) -> TokenUsage:
    counts = (raw.get(key) for key in _USAGE_KEYS)
    return TokenUsage(*(count if type(count) is int else 0 for count in counts))


def usage_to_json(usage: TokenUsage) -> Json:
    return dict(zip(_USAGE_KEYS, msgspec.structs.astuple(usage), strict=True))
