"""What the plugins did in a session, each thing at its step."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, get_args

from dsh_core.api.words import Language
from dsh_core.model.events import Activity, Event
from dsh_core.model.jsonio import Json
from dsh_core.panel.figures import TROUBLE_KINDS, is_dated, repair_count

LANGUAGES: tuple[Language, ...] = get_args(Language)
_NOT_ABOUT_A_REPLY = TROUBLE_KINDS | {"archive", "trim", "inject", "compaction"}


class Entry(NamedTuple):
    key: str
    """Names it in an address, and stays the same while the session grows."""
    activity: Activity
    step: int
    """Counted through the whole session, as in the plot."""
    branch: str | None = None
    """Set for what happened on another branch of the conversation."""

    @property
    def texts(self) -> list[str]:
        """In each language, or only once if they are the same."""
        return list(dict.fromkeys(map(self.activity.say, LANGUAGES)))

    @property
    def is_about_the_reply(self) -> bool:
        """That of its step, and not the request or the history."""
        return self.activity.kind not in _NOT_ABOUT_A_REPLY

    def to_json(self) -> Json:
        activity = self.activity
        return {
            "key": self.key,
            "step": self.step,
            "branch": self.branch,
            "plugin": activity.plugin,
            "kind": activity.kind,
            "text": self.texts,
            "data": activity.data,
            "count": repair_count(activity) or 1,
            "time": time_of(activity),
        }


class Steps:
    """The session's requests. A retry is not another step."""

    def __init__(self, activities: Sequence[Activity]) -> None:
        requests = (activity for activity in activities if activity.is_request)
        self.requests = [next(tries) for _, tries in groupby(requests, lambda r: (r.turn, r.step))]
        self._seqs = [request.seq for request in self.requests]

    def before(self, seq: int) -> int:
        """How many were made before the event with this seq."""
        return bisect_left(self._seqs, seq)


def time_of(happening: Activity | Event) -> float | None:
    seconds = happening.time / 1000
    return seconds if is_dated(seconds) else None


def entries(activities: Sequence[Activity], steps: Steps) -> Iterator[Entry]:
    made = 0
    for number, activity in enumerate(activities):
        upcoming = steps.requests[made] if made < len(steps.requests) else None
        if activity.is_request:
            made += activity is upcoming
            continue
        # Injecting and rewriting come just ahead of the request that they belong to.
        ahead = upcoming is not None and (activity.kind == "inject" or activity.seq == upcoming.seq)
        yield Entry(f"a{number}", activity, max(made + ahead, 1))
