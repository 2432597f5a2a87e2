"""Anthropic's `cache_control`, which other protocols carry for Claude too."""

from typing import Any

from dsh_core.formats.anthropic_messages import CACHE_MARKER, content_blocks
from dsh_core.model.jsonio import Json

_LIFETIMES = {"5m": 300.0, "1h": 3600.0}
_MARKED_MESSAGES = 4
"""Clients mark the end of the history, so no more than these are searched."""


def marker_in(raw: Json) -> Any:
    """The last marker on a message or block, or on anything in its content."""
    inner = raw["content"] if isinstance(raw.get("content"), list) else []
    markers = (marker_in(block) for block in reversed(inner) if isinstance(block, dict))
    return raw.get(CACHE_MARKER) or next(filter(None, markers), None)


def asked_lifetime(body: Json) -> float | None:
    """The seconds for which the request's last marker asks, if it names a lifetime."""
    newest = reversed((body.get("messages") or [])[-_MARKED_MESSAGES:])
    marker = body.get(CACHE_MARKER) or next(filter(None, map(marker_in, newest)), None)
    return _LIFETIMES.get(str(marker.get("ttl"))) if isinstance(marker, dict) else None


def with_last_marker_at_the_end(messages: list[Json]) -> list[Json]:
    """So that a hidden round is cached too. A marker is moved, since only four are allowed."""
    marked = next((at for at in reversed(range(len(messages))) if marker_in(messages[at])), None)
    if marked is None or marked == len(messages) - 1 or not messages[-1].get("content"):
        return messages
    moved = list(messages)
    moved[marked] = _without_last_marker(messages[marked])
    *blocks, last = content_blocks(messages[-1]["content"])
    last = last | {CACHE_MARKER: marker_in(messages[marked])}
    moved[-1] = messages[-1] | {"content": [*blocks, last]}
    return moved


def _without_last_marker(raw: Json) -> Json:
    if raw.get(CACHE_MARKER):
        return {key: value for key, value in raw.items() if key != CACHE_MARKER}
    blocks = list(raw["content"])
    last = max(at for at, block in enumerate(blocks) if marker_in(block))
    blocks[last] = _without_last_marker(blocks[last])
    return raw | {"content": blocks}
