"""The requests that real providers refuse."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dsh_core.testing.provider_errors import Refusal, too_long
from dsh_core.testing.provider_exchange import Received
from dsh_core.testing.provider_history import Entry, blocks_of
from dsh_core.testing.provider_issuer import Issuer, named_container
from dsh_core.testing.provider_rules import Rules

PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"
_ANOTHER_FORM = (AttributeError, KeyError, TypeError, ValueError)


def refusal(request: Received, rules: Rules, issued: Issuer) -> Refusal | None:
    """The first reason for which a provider with these rules refuses the request."""
    is_responses = request.protocol == "responses"
    with suppress(*_ANOTHER_FORM):
        if is_responses and (missing := next(issued.items.resolve(request), None)):
            return Refusal(missing)
    if rules.window and request.purpose != "count" and request.input_tokens > rules.window:
        return too_long(rules.window_error or request.protocol, request.input_tokens, rules.window)
    try:
        problem = next(_problems(request, rules, issued), None)
    except _ANOTHER_FORM:
        return None  # A request of another form is the script's to answer.
    return Refusal(problem) if problem else None


def _problems(request: Received, rules: Rules, issued: Issuer) -> Iterator[str]:
    yield from _tools(request, rules)
    if request.protocol == "responses":
        yield from issued.items.problems(request, rules.signs_thinking)
    else:
        yield from _pairing(request.history)
    yield from _call_ids(request.history, rules)
    if rules.alternation:
        yield from _alternation(request.history)
    if request.protocol == "anthropic":
        yield from _anthropic_content(request.history)
        yield from _anthropic_options(request, rules, issued)
    elif request.protocol == "openai":
        yield from _reasoning(request, rules, issued)
        if rules.thought_signatures:
            yield from _thought_signatures(request, issued)
    if request.protocol == "anthropic" or rules.signature_field:
        yield from issued.signatures.problems(request, rules.binds_history)


def _tools(request: Received, rules: Rules) -> Iterator[str]:
    tools = request.tools
    names = [(tool.get("namespace"), tool["name"]) for tool in tools if "name" in tool]
    if len(set(names)) < len(names):
        yield "tools: Tool names must be unique."
    if rules.tool_cap is not None and len(tools) > rules.tool_cap:
        yield (
            "Invalid 'tools': array too long. Expected an array with maximum length "
            f"{rules.tool_cap}, but got an array with length {len(tools)} instead."
        )
    if rules.all_strict and len({bool(tool.get("strict")) for tool in tools}) > 1:
        yield "Tools with mixed values for 'strict' are not allowed."


def _pairing(history: list[Entry]) -> Iterator[str]:
    waiting: list[Any] = []
    for at, entry in enumerate([*history, Entry("end", [])]):
        for block in entry.blocks:
            if block.get("type") != "tool_result":
                if waiting:
                    break
            elif block.get("tool_use_id") in waiting:
                waiting.remove(block.get("tool_use_id"))
            else:
                yield f"messages.{at}: the `tool_result` for {block.get('tool_use_id')} has no call"
        if entry.role == "tool":
            continue
        if waiting:
            yield f"messages.{at}: the `tool_use` ids {waiting} have no `tool_result` after them"
        waiting = [call.get("id") for call in entry.calls]


def _call_ids(history: list[Entry], rules: Rules) -> Iterator[str]:
    for call in (call for entry in history for call in entry.calls):
        call_id = call["id"] or ""
        if rules.call_ids == "mistral" and not re.fullmatch("[a-zA-Z0-9]{9}", call_id):
            yield f"Tool call id was {call_id} but must be a-z, A-Z, 0-9, with a length of 9."
        # A real Kimi answers with an empty turn, which a test would notice less easily.
        kimi_form = rf"functions\.{re.escape(call['name'] or '')}:\d+"
        if rules.call_ids == "kimi" and not re.fullmatch(kimi_form, call_id):
            yield f"Tool call id was {call_id} but must be functions.NAME:N."


def _alternation(history: list[Entry]) -> Iterator[str]:
    expected = "user"
    for entry in history:
        if entry.role in ("system", "developer") or entry.calls or entry.results:
            continue
        if entry.role != expected:
            yield (
                "After the optional system message, conversation roles must alternate user and "
                "assistant roles except for tool calls and results."
            )
        expected = "assistant" if expected == "user" else "user"


def _anthropic_content(history: list[Entry]) -> Iterator[str]:
    running: set[Any] = set()
    for at, entry in enumerate(history):
        texts = entry.of_type("text")
        if at and history[at - 1].role == "system" and entry.role == "user":
            yield f"messages.{at}: only a reply may follow a system message"
        if running and entry.role == "user" and texts:
            yield f"messages.{at}: only results may be sent until {running} have answered"
        running |= {block.get("id") for block in entry.of_type("server_tool_use")}
        running -= {block.get("tool_use_id") for block in entry.blocks}
        if not entry.blocks and entry.role != "system" and at < len(history) - 1:
            yield f"messages.{at}: the content is empty"
        if not all(block.get("text") for block in texts):
            yield f"messages.{at}: a text block is empty"


def _anthropic_options(request: Received, rules: Rules, issued: Issuer) -> Iterator[str]:
    markers = _count_cache_markers(request)
    cap = rules.cache_marker_cap
    if cap is not None and markers > cap:
        yield f"A maximum of {cap} blocks with cache_control may be provided. Found {markers}."
    if request.body.get("compaction") and request.body.get("context_management"):
        yield "compaction: cannot be combined with context_management"
    replies = [entry for entry in request.history if entry.role == "assistant"]
    if rules.containers and replies and request.purpose == "step":
        for call in replies[-1].calls:
            container = issued.containers.get(call["id"])
            if container and container != named_container(request):
                yield "container_id is required when there are pending tool uses"


def _count_cache_markers(request: Received) -> int:
    holders = [request.body, *request.tools, *blocks_of(request.body.get("system"))]
    for entry in request.history:
        holders += entry.blocks
        for result in entry.results:
            holders += blocks_of(result.get("content"))
    return sum(bool(holder.get("cache_control")) for holder in holders)


def _reasoning(request: Received, rules: Rules, issued: Issuer) -> Iterator[str]:
    for at, message in enumerate(request.body["messages"]):
        brought = message.get("reasoning_content")
        if rules.refuses_reasoning and brought is not None:
            yield f"messages.{at}.assistant.reasoning_content: the property is unsupported"
        if rules.needs_reasoning and message.get("tool_calls"):
            original = issued.reasoning.get(message["tool_calls"][0].get("id"), "")
            if brought is None or original not in brought:
                yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def _thought_signatures(request: Received, issued: Issuer) -> Iterator[str]:
    for at, message in enumerate(request.body["messages"]):
        if not message.get("tool_calls"):
            continue
        extra = message["tool_calls"][0].get("extra_content") or {}
        signature = extra.get("google", {}).get("thought_signature")
        if not signature:
            yield f"Function call is missing a thought_signature, at position {at}."
        elif signature != PLACEHOLDER_SIGNATURE and signature not in issued.thought_signatures:
            yield "Corrupted thought signature."
