"""How the scripted provider writes a reply in OpenAI's Chat Completions."""

from collections.abc import Iterator

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Reasoning, Text, ToolCall
from dsh_core.testing.provider_rules import Rules
from dsh_core.testing.provider_wire import Draft, Wire, data_line

_FINISH_REASONS = {"tool-calls": "tool_calls", "max-tokens": "length"}


def openai_wire(request: Json, draft: Draft, rules: Rules) -> Wire:
    head = {
        "id": f"chatcmpl-{draft.number}",
        "created": 1_800_000_000,
        "model": request.get("model"),
    }
    reason = _FINISH_REASONS.get(draft.finish_kind, draft.finish_kind)
    if rules.unindexed_calls and reason == "tool_calls":
        reason = "stop"
    usage: Json = {
        "prompt_tokens": draft.input_tokens,
        "completion_tokens": draft.output_tokens,
        "total_tokens": draft.input_tokens + draft.output_tokens,
    }
    if rules.caches:
        usage["prompt_tokens_details"] = {"cached_tokens": draft.cached_tokens}

    def event(**fields: object) -> bytes:
        return data_line(head | {"object": "chat.completion.chunk"} | fields)

    def choice(delta: Json, reason: str | None = None) -> bytes:
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": reason}])

    opening = {"role": "assistant", "content": ""}
    if _has_empty_reasoning(draft, rules):
        opening["reasoning_content"] = ""
    events = [(choice(opening), False)]
    events += [(choice(delta), True) for delta in _deltas(draft, rules)]
    events.append((choice({}, reason), False))
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append((event(choices=[], usage=usage), False))
    events.append((b"data: [DONE]\n\n", False))
    choices = [{"index": 0, "message": _message(draft, rules), "finish_reason": reason}]
    return Wire(events, head | {"object": "chat.completion", "choices": choices, "usage": usage})


def _message(draft: Draft, rules: Rules) -> Json:
    reply = draft.message
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning and rules.list_content:
        message["content"] = [_thinking_part(reply.reasoning)]
        if reply.text:
            message["content"].append({"type": "text", "text": reply.text})
    elif reply.reasoning:
        message[rules.reasoning_field] = reply.reasoning
    elif _has_empty_reasoning(draft, rules):
        message["reasoning_content"] = ""
    for index, block in enumerate(draft.blocks):
        if isinstance(block, Reasoning) and block.signature and rules.signature_field:
            entry = _signed_entry(rules, index, block.text) | {"signature": block.signature}
            message.setdefault(rules.signature_field, []).append(entry)
    if reply.tool_calls:
        message["tool_calls"] = [_call(call, call.arguments) for call in reply.tool_calls]
    return message


def _deltas(draft: Draft, rules: Rules) -> Iterator[Json]:
    calls = 0
    for index, block in enumerate(draft.blocks):
        if isinstance(block, Text):
            yield from ({"content": piece} for piece in draft.pieces(block))
        elif isinstance(block, Reasoning):
            yield from _reasoning_deltas(block, index, draft, rules)
        elif isinstance(block, ToolCall) and rules.unindexed_calls:
            yield {"tool_calls": [_call(block, block.arguments)]}
        elif isinstance(block, ToolCall):
            first, *rest = draft.pieces(block)
            yield {"tool_calls": [{"index": calls} | _call(block, first)]}
            for piece in rest:
                yield {"tool_calls": [{"index": calls, "function": {"arguments": piece}}]}
            calls += 1


def _reasoning_deltas(block: Reasoning, index: int, draft: Draft, rules: Rules) -> Iterator[Json]:
    signature_field = rules.signature_field if block.signature else None
    for piece in draft.pieces(block):
        if rules.list_content:
            yield {"content": [_thinking_part(piece)]}
        elif signature_field:
            entry = _signed_entry(rules, index, piece)
            yield {rules.reasoning_field: piece, signature_field: [entry]}
        else:
            yield {rules.reasoning_field: piece}
    if signature_field:
        yield {signature_field: [_signed_entry(rules, index, "") | {"signature": block.signature}]}


def _signed_entry(rules: Rules, index: int, text: str) -> Json:
    if rules.signature_field == "thinking_blocks":
        return {"type": "thinking", "thinking": text}
    return {"type": "reasoning.text", "text": text, "format": "anthropic-claude-v1", "index": index}


def _thinking_part(text: str) -> Json:
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def _call(call: ToolCall, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function} | (call.extra or {})


def _has_empty_reasoning(draft: Draft, rules: Rules) -> bool:
    return rules.needs_reasoning and not draft.message.reasoning
