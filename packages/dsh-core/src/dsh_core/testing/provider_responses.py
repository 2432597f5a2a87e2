"""How the scripted provider writes a reply in OpenAI's Responses API."""

import base64
import json
from collections.abc import Iterator

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Reasoning, Text, ToolCall
from dsh_core.testing.provider_exchange import Received
from dsh_core.testing.provider_wire import Draft, Wire, data_line

_CALL_EVENTS = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
}
# By the type of a part: the item's field that lists it, and the names of its events.
_PART_EVENTS = {
    "output_text": ("content", "content_part", "output_text"),
    "summary_text": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
    "reasoning_text": ("content", "content_part", "reasoning_text"),
}


def responses_wire(request: Received, draft: Draft) -> Wire:
    body = request.body
    output = [
        _item(block, f"{draft.number}_{index}", request) for index, block in enumerate(draft.blocks)
    ]
    begun: Json = {
        "id": f"resp_{draft.number}",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": body.get("model"),
        "status": "in_progress",
        "error": None,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": body.get("tools") or [],
    }
    whole = begun | {"output": output, "usage": _usage(draft)} | _ending(draft)
    if request.route.endswith("/compact"):
        kept = [item for item in request.items if item.get("role") == "user"]
        return Wire([], whole | {"object": "response.compaction", "output": kept + output})
    if whole["status"] == "incomplete" and output and "status" in output[-1]:
        output[-1]["status"] = "incomplete"
    events: list[Json] = [{"type": kind, "response": begun} for kind in ("created", "in_progress")]
    for index, item in enumerate(output):
        events += [event | {"output_index": index} for event in _item_events(item, draft)]
    events.append({"type": whole["status"], "response": whole})
    return Wire([_encode(event, number) for number, event in enumerate(events)], whole)


def _ending(draft: Draft) -> Json:
    kind = draft.finish_kind
    if kind in ("stop", "tool-calls", "compaction"):
        return {"status": "completed"}
    if kind == "error":
        return {"status": "failed", "error": {"code": "server_error", "message": "It failed."}}
    reason = "max_output_tokens" if kind == "max-tokens" else kind
    return {"status": "incomplete", "incomplete_details": {"reason": reason}}


def _usage(draft: Draft) -> Json:
    return {
        "input_tokens": draft.input_tokens,
        "input_tokens_details": {"cached_tokens": draft.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": draft.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": draft.input_tokens + draft.output_tokens,
    }


def _item(block: Block, number: str, request: Received) -> Json:
    """Sealed reasoning shows a summary, and other reasoning its own text."""
    if isinstance(block, Text):
        part = {"type": "output_text", "text": block.text, "annotations": [], "logprobs": []}
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        return message | {"status": "completed", "content": [part | (block.extra or {})]}
    if isinstance(block, Reasoning):
        item: Json = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        if not block.signature:
            return item | {"content": [{"type": "reasoning_text", "text": block.text}]}
        texts = filter(None, block.text.split("\n\n"))
        summary = [{"type": "summary_text", "text": text} for text in texts]
        return item | {"summary": summary, "encrypted_content": block.signature}
    if isinstance(block, ToolCall):
        return _call(block, number, request)
    if block.type == "compaction":
        sealed = base64.b64encode(json.dumps(block.extra).encode()).decode()
        return {"type": "compaction", "id": f"cmp_{number}", "encrypted_content": sealed}
    return {"type": block.type, "id": f"item_{number}", **(block.extra or {})}


def _call(call: ToolCall, number: str, request: Received) -> Json:
    """A script gives a custom tool its text as the argument `input`."""
    item = {"call_id": call.id, "name": call.name, "status": "completed", **(call.extra or {})}
    tool = next((tool for tool in request.tools if tool.get("name") == call.name), {})
    item |= {"namespace": tool["namespace"]} if "namespace" in tool else {}
    if tool.get("type") == "custom":
        text = json.loads(call.arguments)["input"]
        return {"type": "custom_tool_call", "id": f"ctc_{number}", "input": text} | item
    return {"type": "function_call", "id": f"fc_{number}", "arguments": call.arguments} | item


def _item_events(item: Json, draft: Draft) -> Iterator[Json]:
    own: list[Json] = []
    empty: Json = {"status": "in_progress"} if "status" in item else {}
    if item["type"] in _CALL_EVENTS:
        name, field = _CALL_EVENTS[item["type"]]
        empty[field] = ""
        own += _text_events(name, field, item[field], draft)
    elif item["type"] in ("message", "reasoning"):
        for field in ("summary", "content"):
            empty |= {field: []} if field in item else {}
            for index, part in enumerate(item.get(field, ())):
                own += _part_events(part, index, draft)
    yield {"type": "output_item.added", "item": item | empty}
    yield from (event | {"item_id": item["id"]} for event in own)
    yield {"type": "output_item.done", "item": item}


def _part_events(part: Json, index: int, draft: Draft) -> list[Json]:
    field, part_name, text_name = _PART_EVENTS[part["type"]]
    logprobs: Json = {"logprobs": []} if part["type"] == "output_text" else {}
    events = [
        {"type": f"{part_name}.added", "part": part | {"text": ""}},
        *(event | logprobs for event in _text_events(text_name, "text", part["text"], draft)),
        {"type": f"{part_name}.done", "part": part},
    ]
    return [event | {f"{field}_index": index} for event in events]


def _text_events(name: str, field: str, text: str, draft: Draft) -> list[Json]:
    deltas = [{"type": f"{name}.delta", "delta": piece} for piece in draft.pieces(Text(text))]
    return [*deltas, {"type": f"{name}.done", field: text}]


def _encode(event: Json, number: int) -> tuple[bytes, bool]:
    kind = f"response.{event['type']}"
    line = data_line(event | {"type": kind, "sequence_number": number})
    return f"event: {kind}\n".encode() + line, kind.endswith(".delta")
