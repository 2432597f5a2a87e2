"""The quiet line under each turn of DSH's chat in which something happened."""

from collections import Counter
from collections.abc import Iterable

from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.model.text import clip

_TROUBLE = ("warning", "fault")
_PARTS = 4
_PART_CHARS = 120


def turn_lines(activities: Iterable[Activity]) -> dict[str, Json]:
    """By turn number: `text`, and whether it tells of `trouble`."""
    turns: dict[int, list[Activity]] = {}
    for activity in activities:
        if activity.kind in ("repair", *_TROUBLE) or activity.data.get("brief"):
            # What happens before the first turn has no place of its own.
            turns.setdefault(max(activity.turn, 1), []).append(activity)
    return {str(turn): _line(found) for turn, found in turns.items()}


def _line(activities: list[Activity]) -> Json:
    trouble = [f"{a.plugin}: {a.text}" for a in activities if a.kind in _TROUBLE]
    counts = Counter(trouble + [a.text for a in activities if a.kind not in _TROUBLE])
    parts = [clip(text, _PART_CHARS) + (f" ×{n}" if n > 1 else "") for text, n in counts.items()]
    if len(parts) > _PARTS:
        parts[_PARTS:] = [f"+{len(parts) - _PARTS}"]
    return {"text": " · ".join(parts), "trouble": bool(trouble)}
