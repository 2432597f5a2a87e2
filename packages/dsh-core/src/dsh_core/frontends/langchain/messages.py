"""LangChain's messages to and from ours.

What we do not read stays beside it: a content part's other fields in its block's `replay`, and a
reply's `additional_kwargs` in its `extra`. So a round that only the session holds goes back whole.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from dsh_core import Block, Json, Message, Opaque, Reasoning, Text, ToolCall, dump_json
from dsh_core.engine import Entry, canonical, digest, reply_key
from dsh_core.frontends.langchain import custom_tools, items
from dsh_core.frontends.langchain.sessions import STAMP

CALL_FIELDS = "dsh_call_fields"
"""In `additional_kwargs`: by call id, the fields that the provider wants back on a call."""
DIALECT = ("model_provider", "output_version")
"""In `response_metadata`: what tells LangChain how to read a reply's content."""
Place: TypeAlias = tuple[str, object]
"""A block's type and its part's index, which are the same in each streamed piece of it."""

_ROLES = {"human": "user", "ai": "assistant"}
_ARGUMENTS_IN = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
_OWN = "dsh_message_fields"
"""In a reply's `extra`: what LangChain reads of the message itself to send it."""
_SAID_ELSEWHERE = ("reasoning_content", "tool_calls", "function_call", "parsed")


def entry_for(message: BaseMessage) -> Entry:
    key = content_key(message)
    key = message.response_metadata.get(STAMP, {}).get("known_as", {}).get(key, key)
    call_id = getattr(message, "tool_call_id", None)
    return Entry(_role(message), key, call_id, message, from_langchain)


def content_key(message: BaseMessage) -> str:
    """It ignores ids and cache markers, which come and go."""
    text = message.content if isinstance(message.content, str) else str(message.text)
    if isinstance(message, AIMessage):
        return reply_key(text, [(c["id"], c["name"], c["args"]) for c in _calls(message)])
    others = [part for part in _parts(message) if part.get("type") != "text"]
    files = [_without(part, "cache_control") for part in others]
    return digest(canonical([message.type, getattr(message, "tool_call_id", None), text, files]))


def known_as(message: BaseMessage, key: str) -> Json:
    """For the stamp of a message that the session has in another form, under `key`."""
    own = content_key(message)
    return {} if own == key else {"known_as": {own: key}}


def from_langchain(message: BaseMessage) -> Message:
    return Message(
        tuple(block for _, block in blocks_of(message)),
        role=_role(message),
        tool_call_id=getattr(message, "tool_call_id", None),
        is_error=getattr(message, "status", None) == "error",
        extra=extra_of(message) if isinstance(message, AIMessage) else None,
    )


def extra_of(reply: AIMessage) -> Json:
    dialect = {
        key: reply.response_metadata[key] for key in DIALECT & reply.response_metadata.keys()
    }
    others = _without(reply.additional_kwargs, *_SAID_ELSEWHERE)
    storable = {name: value for name, value in others.items() if _is_storable(value)}
    return storable | {_OWN: {"id": reply.id, "response_metadata": dialect}}


def blocks_of(message: BaseMessage, written: Json | None = None) -> Iterator[tuple[Place, Block]]:
    """`written` has, by call id, arguments as the model wrote them."""
    reasoning = message.additional_kwargs.get("reasoning_content")
    if isinstance(reasoning, str):
        yield ("reasoning", None), Reasoning(reasoning)
    calls = _calls(message)
    for part in items.marked(_parts(message)):
        part_id = items.unwrapped(part).get("call_id") or part.get("id")
        if call := next((call for call in calls if part_id and call["id"] == part_id), None):
            calls.remove(call)
            yield ("tool-call", part_id), _call_block(message, call, written, part)
            continue
        block = _block(part)
        # LangChain's standard form repeats `reasoning_content` as a part.
        if not (reasoning and isinstance(block, Reasoning) and not block.signature):
            yield (block.type, part.get("index")), block
    for call in calls:
        yield ("tool-call", call["id"]), _call_block(message, call, written, None)


def to_langchain(message: Message, original: BaseMessage | None = None) -> BaseMessage:
    """What `message` says, in a copy of `original` if there is one."""
    fields: Json = {"content": _content(message.content)}
    if message.role == "assistant":
        fields |= _reply_fields(message)
        own = (message.extra or {}).get(_OWN, {})
        fields["id"] = own.get("id")
        original = original or AIMessage("", **own)
    elif message.role == "tool":
        fields["status"] = "error" if message.is_error else "success"
        if original and any(custom_tools.result_text(p) is not None for p in _parts(original)):
            fields["content"] = custom_tools.result_content(message.text)
        original = original or ToolMessage("", tool_call_id=message.tool_call_id)
    elif original is None:
        original = HumanMessage("") if message.role == "user" else SystemMessage("")
    return original.model_copy(update=fields)


def _role(message: BaseMessage) -> str:
    if isinstance(message, AIMessage):  # Its type differs if it was put together from chunks.
        return "assistant"
    return _ROLES.get(message.type) or getattr(message, "role", message.type)


def _parts(message: BaseMessage) -> list[Json]:
    given = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": it} if isinstance(it, str) else it for it in given if it]


def _calls(message: BaseMessage) -> list[Any]:
    if not isinstance(message, AIMessage):
        return []
    return [*message.tool_calls, *message.invalid_tool_calls]


def _block(part: Json) -> Block:
    kind = str(part.get("type"))
    text = part.get(kind)
    if kind == "text" and isinstance(text, str):
        others = _without(part, "text")
        return Text(text, {"part": others} if len(others) > 1 else None)
    if (output := custom_tools.result_text(part)) is not None:
        return Text(output)
    if kind == "thinking" and isinstance(text, list) and all(map(_is_text, text)):  # Mistral's.
        text = "".join(piece["text"] for piece in text)
    if kind not in ("thinking", "reasoning") or not isinstance(text, str | None):
        return Opaque(kind, {"part": part})
    summary = "".join(piece.get("text", "") for piece in part.get("summary") or ())
    signature = part.get("signature") or part.get("extras", {}).get("signature") or part.get("id")
    return Reasoning(text or summary, {"part": part, "signature": signature})


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str)


def _call_block(message: BaseMessage, call: Any, written: Json | None, part: Json | None) -> Block:
    arguments = (written or {}).get(call["id"]) or call["args"]
    if not isinstance(arguments, str):
        arguments = dump_json(arguments or {}).decode()
    fields = message.additional_kwargs.get(CALL_FIELDS, {}).get(call["id"])
    return ToolCall(
        call["id"] or "", call["name"] or "", arguments, part and {"part": part}, fields
    )


def _content(blocks: Sequence[Block]) -> str | list[Json]:
    parts = items.sendable([part for part in map(_part, blocks) if part])
    if all(part.keys() == {"type", "text"} for part in parts):
        return "".join(part["text"] for part in parts)
    return parts


def _part(block: Block) -> Json | None:
    part: Json | None = (block.replay or {}).get("part")
    if isinstance(block, Text):
        return (part or {"type": "text"}) | {"text": block.text} if block.text else None
    if part and isinstance(block, Reasoning) and not block.signature and part["type"] in part:
        is_listed = isinstance(part[part["type"]], list)
        text = [{"type": "text", "text": block.text}] if is_listed else block.text
        return part | {part["type"]: text}
    if part and isinstance(block, ToolCall) and (field := _ARGUMENTS_IN.get(part["type"])):
        # Some providers' packages send this copy of the call, so it must say the same.
        arguments = block.arguments if field == "arguments" else arguments_of(block) or {}
        identity = {"name": block.name, "call_id" if "call_id" in part else "id": block.id}
        return _without(part, "partial_json") | identity | {field: arguments}
    if part and isinstance(block, ToolCall) and items.unwrapped(part)["type"] == custom_tools.CALL:
        written = (arguments_of(block) or {}).get(custom_tools.ARGUMENT, "")
        call = items.unwrapped(part) | {"name": block.name, "call_id": block.id, "input": written}
        return part | {"value": call} if "value" in part else call
    return part


def _reply_fields(reply: Message) -> Json:
    others = _without(reply.extra or {}, _OWN, CALL_FIELDS)
    thoughts = [b.text for b in reply.content if isinstance(b, Reasoning) and not b.replay]
    if thoughts:
        others["reasoning_content"] = "".join(thoughts)
    if call_fields := {call.id: call.extra for call in reply.tool_calls if call.extra}:
        others[CALL_FIELDS] = call_fields
    valid = []
    invalid = []
    for call in reply.tool_calls:
        named = {"id": call.id, "name": call.name}
        if (arguments := arguments_of(call)) is not None:
            valid.append(named | {"type": "tool_call", "args": arguments})
        else:
            invalid.append(
                named | {"type": "invalid_tool_call", "args": call.arguments, "error": None}
            )
    return {"additional_kwargs": others, "tool_calls": valid, "invalid_tool_calls": invalid}


def arguments_of(call: ToolCall) -> Json | None:
    """None if they are no JSON object."""
    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments or "{}", strict=False)
        return arguments if isinstance(arguments, dict) else None
    return None


def _is_storable(value: object) -> bool:
    try:
        dump_json(value)
    except TypeError:
        return False
    return True


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
