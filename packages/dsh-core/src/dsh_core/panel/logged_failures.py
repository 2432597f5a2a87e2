"""DSH makes its own requests, so those that failed are known only from its log."""

from collections.abc import Iterator, Sequence

from dsh_core.api.secrets import mask_secrets
from dsh_core.api.words import Words
from dsh_core.model.events import Activity
from dsh_core.model.history import History
from dsh_core.runtime.plugins.discovery import CORE

_TRIED_AGAIN = Words("The request failed, and was tried again. {why}", "请求失败，已重试。{why}")
_TURN_FAILED = Words("The turn ended with an error. {why}", "本轮因出错而结束。{why}")


def logged_failures(history: History, activities: Sequence[Activity]) -> Iterator[Activity]:
    """Those of turns for which `activities` have no report of a failure."""
    reported = {activity.turn for activity in activities if activity.kind == "failure"}
    for event in history.events:
        data = event.data
        if event.type == "llm/retry":
            words, error = _TRIED_AGAIN, data.get("failure")
        elif event.type == "turn/end" and _field(data.get("reason"), "kind") == "error":
            words, error = _TURN_FAILED, _field(data["reason"], "error")
        else:
            continue
        turn = data.get("turn")
        if type(turn) is int and turn not in reported:
            phrase = words.fill(why=mask_secrets(str(_field(error, "message") or "")))
            yield Activity(CORE, "failure", "", {}, event.time, event.seq, turn, 0, phrase)


def _field(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None
