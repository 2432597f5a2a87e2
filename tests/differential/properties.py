"""What must hold of a run with the plugins, beside the same run without them."""

from dsh_core.testing.provider_history import canonical, text_of

from .client import NOTE_START
from .model import SUMMARY_DEMAND

MESSAGES_A_BATCH = 20
"""longtask-guard's cooldown: it may break the cache once in this many messages."""
EMPTY_HOME_BYTES = 150_000


def finishes(direct, ours):
    if ours.failure:
        yield ours.failure


def stays_apart(direct, ours):
    for task, requests in ours.requests.items():
        others = [other for other in ours.requests if other is not task]
        # DSH asks for a title in the background, when another session may have the turn.
        sent = b"".join(request.raw for request in requests if request.purpose != "title")
        for other in others:
            if other.secret.encode() in sent:
                yield f"{other.name}'s secret went to the provider for {task.name}"


def usage_is_true(direct, ours):
    for told, true in ours.usage:
        if told != true:
            yield f"input and output tokens were reported as {told}, and were {true}"
            return


def cache_holds(direct, ours):
    batches = sum(_messages_made(requests) for requests in ours.requests.values())
    # The plugins' tools may arrive late in each conversation, and an event may cost a new start.
    allowance = batches // MESSAGES_A_BATCH + len(ours.requests) + len(ours.events)
    if cache_breaks(ours) > cache_breaks(direct) + allowance:
        yield f"{cache_breaks(ours)} cache breaks, {cache_breaks(direct)} direct (+{allowance})"


def storage_is_linear(direct, ours):
    written = conversation_bytes(ours)
    # A branch shares its past messages, but gets its own copy of the plugins' records.
    branches = sum(event in ("rewind", "regenerate", "edit") for event in ours.events)
    if ours.home_bytes > EMPTY_HOME_BYTES + (ours.home_ratio + branches) * written:
        yield f"the home has {ours.home_bytes:,} bytes, for conversations of {written:,}"


PROPERTIES = (finishes, stays_apart, usage_is_true, cache_holds, storage_is_linear)


def violations(direct, ours):
    """What is wrong, by the name of each property that does not hold."""
    found = {check.__name__: list(check(direct, ours)) for check in PROPERTIES}
    return {name: problems for name, problems in found.items() if problems}


def cache_breaks(outcome):
    """How many steps did not begin with all that their conversation's last step had."""
    breaks = 0
    for requests in outcome.requests.values():
        cached = []
        for request in _steps(requests):
            prompt = _lasting_prompt(request)
            shared = min(len(cached), len(prompt))
            breaks += prompt[:shared] != cached[:shared]
            cached = prompt
    return breaks


def conversation_bytes(outcome):
    """The size of all that was said, with each distinct block counted once for its conversation."""
    total = 0
    for requests in outcome.requests.values():
        total += sum(
            map(len, {part for step in _steps(requests) for part in _lasting_prompt(step)})
        )
        total += 4 * sum(request.output_tokens for request in requests)
    return total


def _steps(requests):
    return [
        request
        for request in requests
        if request.purpose == "step"
        and request.output_tokens
        and SUMMARY_DEMAND.encode() not in request.raw
    ]


def _lasting_prompt(request):
    """The parts of a request in the order in which they are cached, up to a passing note."""
    parts = [canonical(tool) for tool in request.tools]
    parts.append(text_of(request.system))
    messages = request.body.get("messages") or [{}] * len(request.history)
    for message, entry in zip(messages, request.history, strict=True):
        parts.append(message.get("reasoning_content") or "")
        for block in entry.blocks:
            if (block.get("text") or "").startswith(NOTE_START):
                return list(filter(None, parts))
            parts.append(entry.role + canonical(block))
    return list(filter(None, parts))


def _messages_made(requests):
    """At most a reply, its result and a plugin's message for each step."""
    return 3 * len(_steps(requests))
