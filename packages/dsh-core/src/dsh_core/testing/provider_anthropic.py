"""How the scripted provider writes a reply in Anthropic's Messages."""

import contextlib
import json
from collections.abc import Iterator

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall
from dsh_core.testing.provider_rules import Rules
from dsh_core.testing.provider_wire import Draft, Wire, data_line

_STOP_REASONS = {"stop": "end_turn", "tool-calls": "tool_use", "max-tokens": "max_tokens"}
_EMPTY_FIELDS: Json = {"text": "", "thinking": "", "signature": "", "input": {}}


def anthropic_wire(request: Json, draft: Draft, rules: Rules) -> Wire:
    blocks = list(draft.blocks)
    events: list[Json] = []
    if rules.reuses_index and draft.finish != "compaction":
        abandoned = ToolCall(f"toolu_abandoned{draft.number}", "abandoned", '{"path": "a')
        events += _block_events(abandoned, 0, draft)
        events[-1]["incomplete"] = True
        blocks.insert(0, _fallback(request))
    for index, block in enumerate(blocks):
        events += _block_events(block, index, draft)

    usage = {"input_tokens": draft.input_tokens, "output_tokens": draft.output_tokens}
    if rules.caches:
        written = (draft.input_tokens - draft.cached_tokens) // 2
        usage["cache_read_input_tokens"] = draft.cached_tokens
        usage["cache_creation_input_tokens"] = written
        usage["input_tokens"] -= draft.cached_tokens + written
    head = {
        "id": f"msg_{draft.number}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
    }
    reason = _STOP_REASONS.get(draft.finish_kind, draft.finish_kind)
    ending: Json = {"stop_reason": reason, "stop_sequence": None}
    if draft.container:
        ending["container"] = draft.container
    begun: Json = {
        "content": [],
        "usage": usage | {"output_tokens": 1},
        "stop_reason": None,
        "stop_sequence": None,
    }
    events = [
        {"type": "message_start", "message": head | begun},
        *events,
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": draft.output_tokens}},
        {"type": "message_stop"},
    ]
    whole = head | {"content": [_whole(block) for block in blocks], "usage": usage} | ending
    return Wire([_encode(event) for event in events], whole)


def _encode(event: Json) -> tuple[bytes, bool]:
    is_delta = event["type"] == "content_block_delta" and "signature" not in event["delta"]
    return f"event: {event['type']}\n".encode() + data_line(event), is_delta


def _block_events(block: Block, index: int, draft: Draft) -> Iterator[Json]:
    start = _whole(block)
    if not isinstance(block, Opaque):
        start |= {key: empty for key, empty in _EMPTY_FIELDS.items() if key in start}
    yield {"type": "content_block_start", "index": index, "content_block": start}
    for delta in _deltas(block, draft):
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def _deltas(block: Block, draft: Draft) -> Iterator[Json]:
    for piece in draft.pieces(block):
        if isinstance(block, ToolCall):
            yield {"type": "input_json_delta", "partial_json": piece}
        elif isinstance(block, Text):
            yield {"type": "text_delta", "text": piece}
        else:
            yield {"type": "thinking_delta", "thinking": piece}
    if isinstance(block, Reasoning) and block.signature:
        yield {"type": "signature_delta", "signature": block.signature}


def _whole(block: Block) -> Json:
    raw: Json = {"type": block.type}
    if isinstance(block, Text):
        raw["text"] = block.text
    elif isinstance(block, Reasoning):
        raw = {"type": "thinking", "thinking": block.text}
        if block.signature:
            raw["signature"] = block.signature
    elif isinstance(block, ToolCall):
        raw = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
        with contextlib.suppress(ValueError):  # A script may cut the arguments short.
            raw["input"] = json.loads(block.arguments)
    return raw | (block.extra or {})


def _fallback(request: Json) -> Opaque:
    fields = {
        "from": {"model": request.get("model")},
        "to": {"model": "fallback-model"},
        "trigger": {"type": "refusal"},
    }
    return Opaque("fallback", extra=fields)
