"""What stands under each turn of DSH's chat in which something happened."""

from collections.abc import Iterable

from dsh_core.api.words import Words
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.model.phrase import Phrase
from dsh_core.model.text import clip
from dsh_core.runtime.plugins.discovery import CORE

_TROUBLE = ("warning", "fault")
_FROM_PLUGIN = Words("{plugin}: {text}", "{plugin}：{text}")
_PARTS = 4
_PART_CHARS = 120
_TROUBLE_CHARS = 600
"""Room for a long path and what is wrong there."""


def turn_lines(activities: Iterable[Activity], language: str) -> dict[str, Json]:
    """By turn number: `text`, whether it tells of `trouble`, and any `notices` for the user."""
    turns: dict[int, list[Activity]] = {}
    for activity in activities:
        if activity.kind in _TROUBLE or _is_work(activity) or _is_notice(activity):
            # What happens before the first turn has no place of its own.
            turns.setdefault(max(activity.turn, 1), []).append(activity)
    return {str(turn): _lines(found, language) for turn, found in turns.items()}


def _is_work(activity: Activity) -> bool:
    is_brief = bool(activity.data.get("brief")) and activity.kind not in _TROUBLE
    return is_brief or activity.kind in ("repair", "stop")


def _is_notice(activity: Activity) -> bool:
    """A `Show` that could not end a reply is a message of its own, which DSH's chat hides."""
    return activity.kind == "show" and bool(activity.data.get("apart"))


def _lines(activities: list[Activity], language: str) -> Json:
    troubles = [_trouble(a, language) for a in activities if a.kind in _TROUBLE]
    alike: dict[str, list[Activity]] = {}
    for activity in filter(_is_work, activities):
        alike.setdefault(_total(activity, language) or activity.say(language), []).append(activity)
    parts = [*dict.fromkeys(troubles), *(_summed(group, language) for group in alike.values())]
    if len(parts) > _PARTS:
        parts[_PARTS:] = [f"+{len(parts) - _PARTS}"]
    line: Json = {"text": " · ".join(parts), "trouble": bool(troubles)}
    if notices := [activity.text for activity in filter(_is_notice, activities)]:
        line["notices"] = notices
    return line


def _trouble(activity: Activity, language: str) -> str:
    text = clip(activity.say(language), _TROUBLE_CHARS)
    if activity.plugin == CORE:
        return text
    return _FROM_PLUGIN.say(language, plugin=activity.plugin, text=text)


def _total(activity: Activity, language: str) -> str | None:
    """The words for a sum of reports like this one, with `{count}` still in them."""
    match activity.data:
        case {"count": int(), "total": [str(en), str(zh)]}:
            return Phrase(en, zh).say(language)
    return None


def _summed(alike: list[Activity], language: str) -> str:
    text = clip(alike[0].say(language), _PART_CHARS)
    if len(alike) == 1:
        return text
    if total := _total(alike[0], language):
        return total.replace("{count}", str(sum(a.data.get("count", 1) for a in alike)))
    return f"{text} ×{len(alike)}"
