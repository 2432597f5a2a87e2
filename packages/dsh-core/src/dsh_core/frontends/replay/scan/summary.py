"""What a scan keeps of one replay. It is stored, so every text in it has its secrets masked."""

import hashlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from msgspec import Struct

from dsh_core.api.bill import Bill
from dsh_core.api.secrets import mask_secrets
from dsh_core.engine import Host
from dsh_core.formats.dsh_chunks import usage_from_json
from dsh_core.frontends.replay.finding import described
from dsh_core.frontends.replay.readers.reader import Log
from dsh_core.frontends.replay.recordings import blamed_on, open_recording, reader_name
from dsh_core.frontends.replay.report_json import input_sizes
from dsh_core.frontends.replay.run import Outcome, replay
from dsh_core.frontends.replay.suggestions import Suggestion, Suggestions
from dsh_core.frontends.replay.terminal import one_line
from dsh_core.frontends.replay.timeline import alike_chars, outlined_blocks
from dsh_core.model.errors import InputError
from dsh_core.model.events import Activity, Event
from dsh_core.model.messages import Message
from dsh_core.model.model_info import TokenUsage

FAILURE_KINDS = ("repair", "history", "loop", "repetition", "nudge", "empty", "rescue")
"""The reports by which any plugin says that it caught something going wrong."""
TROUBLE_KINDS = ("fault", "warning")
_REMEDIES = ("inject", "show", "stop")
_EXCERPT_CHARS = 200
_LEADING_CHARS = 50


class Example(Struct):
    turn: int
    step: int
    text: str
    """What the plugin reported."""
    excerpt: str
    """What the model wrote."""


class Reports(Struct):
    """Those of one plugin and kind."""

    plugin: str
    kind: str
    count: int = 0
    example: Example | None = None


class RouteSummary(Struct):
    route: str
    bill: Bill
    usage: TokenUsage = TokenUsage()
    """As logged."""
    compactions: int = 0
    failed_steps: int = 0
    steps_with_plugins: int = 0
    """Those in which the plugins were at work when it was recorded."""
    sizes: dict[str, int] = {}
    reports: list[Reports] = []
    suggestions: list[tuple[Suggestion, str]] = []
    """Each with its reason."""


class Summary(Struct, omit_defaults=True):
    stamp: str
    """The log's, before it was read."""
    agent: str = ""
    problem: str = ""
    """Why it could not be read."""
    is_replayed: bool = False
    is_subagent: bool = False
    started: float = 0.0
    ended: float = 0.0
    replies: str = ""
    """A short hash of each reply's identity, with spaces between."""
    copied: int = 0
    """How many of the first replies were left to another log."""
    routes: list[RouteSummary] = []
    unknown_rows: dict[str, int] = {}
    is_torn: bool = False


def summarize(
    host: Host, log: Log, copied: int, agents: Collection[str], on_progress: Callable[[float], None]
) -> Summary:
    """With `agents`, another agent's log is only recognised."""
    try:
        with blamed_on(log):
            recording = open_recording(log)
            if agents and reader_name(recording.agent) not in agents:
                return Summary(log.stamp, recording.agent)
            outcome = replay(host, recording, copied=copied, on_progress=on_progress)
    except InputError as error:
        return Summary(log.stamp, problem=mask_secrets(str(error)))
    except OSError as error:
        return Summary("", problem=described(error))  # It may pass, so it is not remembered.
    events = outcome.session.history.events
    return Summary(
        log.stamp,
        mask_secrets(recording.agent),
        is_replayed=True,
        is_subagent=bool(recording.header.parent),
        started=recording.started,
        ended=events[-1].time / 1000 if events else recording.started,
        replies=" ".join(map(_short_hash, recording.identities)),
        copied=copied,
        routes=list(_by_route(outcome)),
        unknown_rows={mask_secrets(kind): n for kind, n in outcome.unknown_rows.items()},
        is_torn=bool(outcome.notes),
    )


def _short_hash(identity: str) -> str:
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]


def _by_route(outcome: Outcome) -> Iterator[RouteSummary]:
    routes = {name: RouteSummary(name, bill) for name, bill in outcome.bills.items()}
    if not routes:
        return
    activities: dict[str, list[Activity]] = {name: [] for name in routes}
    requests: list[tuple[int, RouteSummary]] = []
    route = next(iter(routes.values()))
    for activity in outcome.activities:
        if activity.is_request:
            route = routes.get(activity.text, route)  # One that was only refused has no bill.
            requests.append((activity.seq, route))
            route.steps_with_plugins += not activity.data.get("recordedPlain")
        activities[route.route].append(activity)
    suggestions = Suggestions()
    for plugin, finding in outcome.findings:
        reason = mask_secrets(f"{finding.title}\n{finding.text}")
        route.suggestions += [
            (s, reason) for s in suggestions.add(outcome.session, plugin, finding)
        ]
    for event in outcome.session.history.events:
        # What comes before the first request is a fork's copy.
        if before := bisect_left(requests, event.seq, key=lambda request: request[0]):
            _count_event(requests[before - 1][1], event)
    for name, route in routes.items():
        route.sizes = input_sizes(activities[name])
        _count_reports(route, activities[name], outcome)
        route.route = mask_secrets(name)
        yield route


def _count_event(route: RouteSummary, event: Event) -> None:
    route.compactions += event.type == "compaction/summary"
    is_paid = event.type in ("assistant/message", "compaction/summary")
    usage = event.data.get("usage")
    if is_paid and isinstance(usage, dict):
        route.usage += usage_from_json(usage) or TokenUsage()


def _count_reports(route: RouteSummary, activities: list[Activity], outcome: Outcome) -> None:
    events = outcome.session.history.events
    reported = [
        activity
        for activity in activities
        if not activity.is_request
        and activity.kind not in _REMEDIES
        # A history that got a reply was not refused, so mending it would have caught nothing.
        and not (activity.kind == "history" and _reply_of(activity, events))
    ]
    route.failed_steps = len({(a.turn, a.step) for a in reported if a.kind in FAILURE_KINDS})
    by_kind: dict[tuple[str, str], list[Activity]] = defaultdict(list)
    for activity in reported:
        by_kind[activity.plugin, activity.kind].append(activity)
    for (plugin, kind), alike in by_kind.items():
        # One broken reply may need several repairs.
        count = len({(a.turn, a.step) for a in alike} if kind in FAILURE_KINDS else alike)
        shows_one = kind in (*FAILURE_KINDS, *TROUBLE_KINDS)
        example = _example(alike[0], outcome) if shows_one else None
        route.reports.append(Reports(plugin, kind, count, example))


def _example(activity: Activity, outcome: Outcome) -> Example:
    text = _excerpt(activity.say(outcome.session.settings.language), 0)
    if activity.kind in TROUBLE_KINDS:
        return Example(activity.turn, activity.step, text, "")
    reply = _reply_of(activity, outcome.session.history.events)
    written = _written(reply) if reply else ""
    start = len(written) - _EXCERPT_CHARS
    if (changed := _first_changed_text(activity)) and changed in written:
        start = written.index(changed)
    return Example(activity.turn, activity.step, text, _excerpt(written, max(start, 0)))


def _reply_of(activity: Activity, events: list[Event]) -> Message | None:
    """The reply of the step in which it was reported."""
    at = bisect_right(events, activity.seq, key=lambda event: event.seq)
    start = next((n for n in range(at - 1, -1, -1) if events[n].type == "step/start"), at)
    for event in map(events.__getitem__, range(start + 1, len(events))):
        if event.type == "step/start":
            break
        if event.type == "assistant/message":
            return event.message
    return None


def _written(reply: Message) -> str:
    calls = (f"{call.name} {call.arguments}" for call in reply.tool_calls)
    return "\n".join(filter(None, (reply.reasoning, reply.text, *calls)))


def _first_changed_text(activity: Activity) -> str:
    """A few words from just before the first difference that a repair made."""
    before, after = (_texts(activity.data.get(side)) for side in ("before", "after"))
    old = next((text for text in before if text not in after), "")
    alike = max((alike_chars(old, new) for new in after), default=0)
    return old[max(alike - _LEADING_CHARS, 0) :][:_LEADING_CHARS]


def _texts(outline: Any) -> list[str]:
    return [text for _, text in outlined_blocks(outline)]


def _excerpt(text: str, start: int) -> str:
    end = start + _EXCERPT_CHARS
    return "…" * (start > 0) + one_line(mask_secrets(text, start, end)) + "…" * (end < len(text))
