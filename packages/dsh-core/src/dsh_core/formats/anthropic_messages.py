"""Anthropic content blocks, tools and `tool_choice` to and from the model.

Cache markers are left out: clients move them with every request, and only four are allowed.
"""

from collections.abc import Iterable
from typing import Any

from dsh_core.formats.dsh_messages import other_fields, with_extra
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.requests import ToolSchema

CACHE_MARKER = "cache_control"
MADE_SIGNATURE = "ZHNoLXBsdWdpbnM6bWFkZQ=="
"""Stands on thinking that a plugin made, which no provider signed: `dsh-plugins:made`."""


def content_blocks(content: Any) -> list[Json]:
    """A message's or a tool result's content, in its long form."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        raise InputError('"content" must be text or a list of blocks')
    return content


def block_from_anthropic(raw: Json) -> Block:
    kind = str(raw.get("type"))

    def rest(*known: str) -> Json | None:
        return other_fields(raw, "type", CACHE_MARKER, *known)

    if kind == "text" and isinstance(raw.get("text"), str):
        return Text(raw["text"], extra=rest("text"))
    if kind == "thinking" and isinstance(raw.get("thinking"), str):
        # `replay` is set even without a signature: it tells the provider's own from a plugin's.
        replay = {"signature": raw.get("signature")}
        return Reasoning(raw["thinking"], replay, rest("thinking", "signature"))
    if kind == "tool_use" and isinstance(raw.get("name"), str):
        arguments = dump_json(raw.get("input", {})).decode()
        return ToolCall(
            str(raw.get("id")), raw["name"], arguments, None, rest("id", "name", "input")
        )
    return Opaque(kind, extra=rest())


def block_to_anthropic(block: Block) -> Json:
    raw: Json = {"type": block.type}
    if isinstance(block, Text):
        raw["text"] = block.text
    elif isinstance(block, Reasoning):
        raw = {"type": "thinking", "thinking": block.text}
        if (signature := (block.replay or {}).get("signature", MADE_SIGNATURE)) is not None:
            raw["signature"] = signature
    elif isinstance(block, ToolCall):
        arguments = call_input(block.arguments)
        raw = {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}
    return with_extra(raw, block.extra)


def call_input(arguments: str) -> Json:
    """The protocol has no place for arguments that are not an object, such as cut ones."""
    try:
        value = load_json(arguments)
    except InputError:
        return {}
    return value if isinstance(value, dict) else {}


def result_from_anthropic(raw: Json) -> Message:
    return Message(
        tuple(map(block_from_anthropic, content_blocks(raw.get("content") or []))),
        role="tool",
        tool_call_id=str(raw.get("tool_use_id")),
        is_error=bool(raw.get("is_error")),
        extra=other_fields(raw, "type", "tool_use_id", "content", "is_error", CACHE_MARKER),
    )


def result_to_anthropic(message: Message) -> Json:
    raw = {
        "type": "tool_result",
        "tool_use_id": message.tool_call_id,
        "content": acceptable(map(block_to_anthropic, message.content)),
        "is_error": message.is_error,
    }
    return with_extra(raw, message.extra)


def acceptable(blocks: Iterable[Json]) -> list[Json]:
    """Without what the provider refuses: blank text, and thinking that it did not write."""
    return [
        block
        for block in blocks
        if block.get("signature") != MADE_SIGNATURE
        and (block.get("type") != "text" or str(block.get("text")).strip())
    ]


def tools_from_anthropic(raw: Any) -> tuple[ToolSchema, ...]:
    if not isinstance(raw or [], list) or not all(isinstance(tool, dict) for tool in raw or ()):
        raise InputError('"tools" must be a list of objects')
    return tuple(
        ToolSchema(
            tool["name"],
            tool["input_schema"] if isinstance(tool.get("input_schema"), dict) else {},
            str(tool.get("description") or ""),
        )
        for tool in raw or ()
        if isinstance(tool.get("name"), str)
    )


def tool_to_anthropic(tool: ToolSchema, given: Json | None = None) -> Json:
    """`given` is the client's form of the tool, whose other fields stay."""
    written = {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
    return (given or {}) | written


def allowed_tools_from_anthropic(tool_choice: Any) -> frozenset[str] | None:
    """The names that `tool_choice` allows, or None for any."""
    kind = tool_choice.get("type") if isinstance(tool_choice, dict) else None
    if kind == "tool":
        return frozenset({str(tool_choice.get("name"))})
    return frozenset() if kind == "none" else None
