"""Blocks, messages and events to and from DSH's JSON (log format 4)."""

from typing import Any

from msgspec.structs import replace

from dsh_core.model.errors import InputError
from dsh_core.model.events import ClientCopy, Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall

_MESSAGE_FIELDS = frozenset({"role", "content", "id", "source", "toolCallId", "isError"})
MAX_SOURCE_SEQS = 10_000_000


def other_fields(raw: Json, *known: str) -> Json | None:
    return {key: value for key, value in raw.items() if key not in known} or None


def with_extra(raw: Json, extra: Json | None) -> Json:
    """Unknown fields go last, and never take the place of a known one."""
    return raw | extra | raw if extra else raw


def block_from_json(raw: Any, replay: Json | None = None) -> Block:
    if not isinstance(raw, dict) or not isinstance(kind := raw.get("type"), str):
        raise InputError("a content block must be an object with a type")
    if kind in ("text", "reasoning") and isinstance(text := raw.get("text"), str):
        extra = other_fields(raw, "type", "text") if len(raw) > 2 else None
        return Text(text, replay, extra) if kind == "text" else Reasoning(text, replay, extra)
    fields = ("id", "name", "arguments")
    if kind == "tool-call" and all(isinstance(raw.get(key), str) for key in fields):
        extra = other_fields(raw, "type", *fields) if len(raw) > 4 else None
        return ToolCall(raw["id"], raw["name"], raw["arguments"], replay, extra)
    return Opaque(kind, replay, other_fields(raw, "type"))


def block_to_json(block: Block) -> Json:
    raw: Json = {"type": block.type}
    if isinstance(block, ToolCall):
        raw.update(id=block.id, name=block.name, arguments=block.arguments)
    elif not isinstance(block, Opaque):
        raw["text"] = block.text
    return with_extra(raw, block.extra)


def replay_entries(state: Any, count: int) -> list[Json | None]:
    """What a `replayState` says of each of `count` blocks, beyond its type."""
    entries = state.get("blocks") if isinstance(state, dict) else None
    if not isinstance(entries, list) or len(entries) != count:
        return [None] * count
    return [other_fields(e, "type") if isinstance(e, dict) else None for e in entries]


def replay_state_for(state: Any, blocks: tuple[Block, ...]) -> Any:
    """`state` with one entry per block. DSH drops every signature if they do not line up."""
    if state is None and any(block.replay for block in blocks):
        state = {"blocks": []}
    if not isinstance(state, dict) or "blocks" not in state:
        return state
    return state | {"blocks": [{"type": block.type, **(block.replay or {})} for block in blocks]}


def message_from_json(raw: Any) -> Message:
    if not isinstance(raw, dict) or not isinstance(content := raw.get("content"), list):
        raise InputError("a message must be an object whose content is a list of blocks")
    source = raw.get("source") if isinstance(raw.get("source"), dict) else None
    if source and "replayState" in source:
        entries = replay_entries(source["replayState"], len(content))
        blocks = tuple(map(block_from_json, content, entries))
    else:
        blocks = tuple(map(block_from_json, content))
    return Message(
        blocks,
        role=str(raw.get("role", "user")),
        id=str(raw.get("id", "")),
        source=source,
        tool_call_id=raw.get("toolCallId"),
        is_error=bool(raw.get("isError")),
        extra=None if raw.keys() <= _MESSAGE_FIELDS else other_fields(raw, *_MESSAGE_FIELDS),
    )


def message_to_json(message: Message) -> Json:
    raw: Json = {
        "id": message.id,
        "role": message.role,
        "content": [block_to_json(block) for block in message.content],
    }
    source = message.source
    state = replay_state_for((source or {}).get("replayState"), message.content)
    if state is not None:
        source = (source or {}) | {"replayState": state}
    if source is not None:
        raw["source"] = source
    if message.tool_call_id is not None:
        raw.update(toolCallId=message.tool_call_id, isError=message.is_error)
    return with_extra(raw, message.extra)


def event_from_json(raw: Any) -> Event:
    """The recorded stream is left out: it repeats the message at many times its size."""
    try:
        seq, time, kind = int(raw["seq"]), int(raw.get("time", 0)), str(raw["type"])
        data, operation = raw.get("data"), raw.get("surfaceOp")
        if not isinstance(data, dict):
            data = {} if data is None else {"value": data}
        if operation is None:
            return Event(seq, time, kind, other_fields(data, "stream") or {})
        if kind == "user/message":
            message, data = message_from_json(data), {}
        else:
            message = message_from_json(data["message"])
            data = other_fields(data, "message", "stream") or {}
        span = None
        if operation != "append":
            span = (int(operation["startSeq"]), int(operation["endSeq"]))
        if not message.id:
            message = replace(message, id=f"seq-{seq}")
        sources = _seqs(raw.get("sourceEventSeqs"))
        client = ClientCopy(*raw["clientCopy"]) if "clientCopy" in raw else None
        return Event(seq, time, kind, data, message, span, sources, raw.get("beforeSeq"), client)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"an event lacks the field {error}") from None
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"an event is malformed: {error}") from None


def _seqs(raw: list[Any] | None) -> tuple[int, ...]:
    seqs: list[int] = []
    for item in raw or ():
        first, last = item if isinstance(item, list) else (item, item)
        if len(seqs) + last - first > MAX_SOURCE_SEQS:
            raise InputError(f"an event names more than {MAX_SOURCE_SEQS:,} source events")
        seqs.extend(range(first, last + 1))
    return tuple(seqs)


def event_to_json(event: Event) -> Json:
    raw: Json = {"type": event.type, "seq": event.seq, "time": event.time, "data": event.data}
    if event.message is not None:
        message = message_to_json(event.message)
        raw["data"] = message if event.type == "user/message" else event.data | {"message": message}
        raw["surfaceOp"] = "append"
        if event.replaces:
            first, last = event.replaces
            raw["surfaceOp"] = {"op": "replace", "startSeq": first, "endSeq": last}
    if event.sources:
        raw["sourceEventSeqs"] = event.sources
    # The last two are our own. DSH has neither.
    if event.before is not None:
        raw["beforeSeq"] = event.before
    if event.client:
        raw["clientCopy"] = (event.client.key, event.client.kind)
    return raw
