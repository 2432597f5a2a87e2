"""Tells which recorded replies came through the gateway. An agent's log does not show that."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from dsh_core.engine import Host, StoreError
from dsh_core.formats.dsh_chunks import usage_from_json
from dsh_core.formats.dsh_messages import event_from_json
from dsh_core.formats.recorded import Said
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json
from dsh_core.model.messages import Message
from dsh_core.model.model_info import TokenUsage

_FRONTEND_NAME = "gateway"
_LONGEST_REPLY_SECONDS = 1800
"""Some agents date a reply by its start, and the gateway saves it at its end."""
_REMEMBERED_SESSIONS = 256


def through_gateway(host: Host, replies: Sequence[Said]) -> set[Said]:
    """Those that a stored session of the same time has too, with the same usage."""
    times = sorted(reply.time for reply in replies if reply.time and reply.usage)
    known: set[int] = set()
    with suppress(StoreError, InputError):  # A replay needs no store.
        for info, updated in host.store.sessions.recent() if times and host.store.exists else ():
            at = bisect_left(times, info.created - _LONGEST_REPLY_SECONDS)
            overlaps = at < len(times) and times[at] <= updated + _LONGEST_REPLY_SECONDS
            if overlaps and info.frontend == _FRONTEND_NAME:
                known |= _stored_keys(host, info.header.id, updated)
    if not known:
        return set()
    return {reply for reply in replies if reply.usage and _key(reply.message, reply.usage) in known}


@lru_cache(_REMEMBERED_SESSIONS)
def _stored_keys(host: Host, session: str, updated: float) -> frozenset[int]:
    """`updated` only keeps the cache fresh."""
    info = host.store.sessions.info(session)
    return frozenset(_keys_in(host.store.sessions.events(info)) if info else ())


def _keys_in(events: Sequence[bytes]) -> Iterator[int]:
    """What a client brought along from before it used the gateway has no usage."""
    for body in events:
        if b'"assistant/message"' in body:
            event = event_from_json(load_json(body))
            raw = event.data.get("usage")
            if event.message and isinstance(raw, dict) and (usage := usage_from_json(raw)):
                yield _key(event.message, usage)


def _key(reply: Message, usage: TokenUsage) -> int:
    """Agents log a call's arguments in a spelling of their own. pi adds `|` and an item's id."""
    calls = tuple(call.id.partition("|")[0] for call in reply.tool_calls)
    return hash((usage.total_input, calls or reply.text.strip()))
