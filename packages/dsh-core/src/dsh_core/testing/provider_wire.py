"""How the scripted provider writes a reply, in each protocol."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Delta,
    Finish,
    TextDelta,
    ToolCallDelta,
)
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall


class Wire(NamedTuple):
    events: list[tuple[bytes, bool]]
    """Each server-sent event, and whether it carries a delta."""
    whole: Json


def openai_wire(
    request: Json, chunks: Sequence[Chunk], number: int, tokens: int, reasoning_field: str
) -> Wire:
    reply, finish = _reply(chunks)
    head = {"id": f"chatcmpl-{number}", "created": 1_800_000_000, "model": request.get("model")}
    reason = {"tool-calls": "tool_calls", "max-tokens": "length"}.get(finish.kind, finish.kind)
    output = reply.size // 4 + 1
    usage = {"prompt_tokens": tokens, "completion_tokens": output, "total_tokens": tokens + output}

    def event(**fields: Any) -> bytes:
        return _event(head | {"object": "chat.completion.chunk"} | fields)

    def choice(delta: Json, reason: str | None = None) -> bytes:
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    events, calls = [(choice({"role": "assistant", "content": ""}), False)], -1
    for chunk in chunks:
        if isinstance(chunk, ToolCallDelta):
            piece: Json = {"function": {"arguments": chunk.arguments_delta}}
            if chunk.name is not None:
                calls += 1
                piece = _openai_call(ToolCall(chunk.id, chunk.name, chunk.arguments_delta))
            events.append((choice({"tool_calls": [{"index": calls} | piece]}), True))
        elif isinstance(chunk, Delta):
            name = "content" if isinstance(chunk, TextDelta) else reasoning_field
            events.append((choice({name: chunk.text}), True))
    events.append((choice({}, reason), False))
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append((event(choices=[], usage=usage), False))
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message[reasoning_field] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [_openai_call(call) for call in reply.tool_calls]
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    whole = head | {"object": "chat.completion", "choices": choices, "usage": usage}
    return Wire([*events, (b"data: [DONE]\n\n", False)], whole)


def anthropic_wire(request: Json, chunks: Sequence[Chunk], number: int, tokens: int) -> Wire:
    reply, finish = _reply(chunks)
    replays = (finish.replay_state or {})["blocks"]
    content = [
        _anthropic_block(b, replay) for b, replay in zip(reply.content, replays, strict=True)
    ]
    reasons = {"stop": "end_turn", "tool-calls": "tool_use", "max-tokens": "max_tokens"}
    stop = {"stop_reason": reasons.get(finish.kind, finish.kind), "stop_sequence": None}
    usage = {"input_tokens": tokens, "output_tokens": reply.size // 4 + 1}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    whole = head | {"model": request.get("model"), "content": content, "usage": usage} | stop
    events: list[tuple[bytes, bool]] = []

    def add(kind: str, is_delta: bool = False, **fields: Any) -> None:
        events.append((f"event: {kind}\n".encode() + _event({"type": kind} | fields), is_delta))

    begun: Json = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    add("message_start", message=whole | begun)
    for chunk in chunks:
        if isinstance(chunk, BlockStart):
            block = content[chunk.index]
            empty: Json = {"text": "", "thinking": "", "signature": "", "input": {}}
            start = block | {key: value for key, value in empty.items() if key in block}
            opaque = isinstance(reply.content[chunk.index], Opaque)
            add("content_block_start", index=chunk.index, content_block=block if opaque else start)
        elif isinstance(chunk, Delta):
            if isinstance(chunk, ToolCallDelta):
                delta = {"type": "input_json_delta", "partial_json": chunk.arguments_delta}
            else:
                name = "text" if isinstance(chunk, TextDelta) else "thinking"
                delta = {"type": f"{name}_delta", name: chunk.text}
            add("content_block_delta", True, index=chunk.index, delta=delta)
        elif isinstance(chunk, BlockEnd):
            if signature := content[chunk.index].get("signature"):
                delta = {"type": "signature_delta", "signature": signature}
                add("content_block_delta", index=chunk.index, delta=delta)
            add("content_block_stop", index=chunk.index)
    add("message_delta", delta=stop, usage={"output_tokens": usage["output_tokens"]})
    add("message_stop")
    return Wire(events, whole)


def _reply(chunks: Sequence[Chunk]) -> tuple[Message, Finish]:
    blocks = tuple(chunk.block for chunk in chunks if isinstance(chunk, BlockEnd))
    return Message(blocks, role="assistant"), next(c for c in chunks if isinstance(c, Finish))


def _event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def _openai_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _anthropic_block(block: Block, replay: Json) -> Json:
    raw: Json = {"type": block.type}
    if isinstance(block, Text):
        raw["text"] = block.text
    elif isinstance(block, Reasoning):
        raw = {"type": "thinking", "thinking": block.text}
        raw |= {"signature": replay["signature"]} if "signature" in replay else {}
    elif isinstance(block, ToolCall):
        raw = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
        with contextlib.suppress(ValueError):  # A script may cut the arguments short.
            raw["input"] = json.loads(block.arguments)
    return raw | (block.extra or {})
