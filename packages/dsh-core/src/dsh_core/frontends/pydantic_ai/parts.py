"""A response's parts to and from blocks.

A block names its part in `replay`, so whatever we do not read, such as ids, signatures and
citations, stays on the part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    FilePart,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.usage import RequestUsage

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.model_info import TokenUsage


def to_usage(usage: RequestUsage) -> TokenUsage | None:
    """pydantic-ai counts cached tokens as input too, and has zeros where none were reported."""
    if not usage.input_tokens and not usage.output_tokens:
        return None
    return TokenUsage(
        input=max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0),
        output=usage.output_tokens,
        cache_read=usage.cache_read_tokens,
        cache_write=usage.cache_write_tokens,
    )


def to_block(part: ModelResponsePart, index: int) -> Block:
    replay: Json = {"part": index}
    if isinstance(part, TextPart):
        return Text(part.content, replay)
    if isinstance(part, ThinkingPart):
        signed = {"signature": part.signature} if part.signature else {}
        return Reasoning(part.content, replay | signed)
    if isinstance(part, ToolCallPart):
        arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
        return ToolCall(part.tool_call_id, part.tool_name, arguments, replay)
    return Opaque("image" if isinstance(part, FilePart) else part.part_kind, replay)


def part_index(block: Block) -> int | None:
    """None for a block that a plugin made."""
    index: int | None = (block.replay or {}).get("part")
    return index


def to_part(block: Block, original: ModelResponsePart | None) -> ModelResponsePart:
    if isinstance(block, Text):
        if not isinstance(original, TextPart):
            return TextPart(block.text)
        # Citations point into the text by offset.
        same = original.content == block.text
        return original if same else replace(original, content=block.text, citations=None)
    if isinstance(block, Reasoning):
        if not isinstance(original, ThinkingPart):
            return ThinkingPart(block.text)
        return original if original.signature else replace(original, content=block.text)
    if isinstance(block, ToolCall):
        if not isinstance(original, ToolCallPart):
            return ToolCallPart(block.name, block.arguments, block.id)
        if to_block(original, part_index(block) or 0) == block:
            return original
        if original.tool_name != block.name:
            return ToolCallPart(block.name, block.arguments, block.id)
        call: ToolCallPart = original
        return replace(call, args=block.arguments, tool_call_id=block.id)
    assert original is not None, "plugins make no opaque blocks"
    return original


def to_parts(
    blocks: Sequence[Block], originals: Mapping[int, ModelResponsePart]
) -> list[ModelResponsePart]:
    parts: dict[int, ModelResponsePart] = {}
    for block in blocks:
        index = part_index(block)
        original = None if index is None else originals.get(index)
        if original is not None or not isinstance(block, Opaque):
            part = to_part(block, original)
            parts[id(part)] = part  # Signed thinking that came in two runs goes back once.
    return list(parts.values())
