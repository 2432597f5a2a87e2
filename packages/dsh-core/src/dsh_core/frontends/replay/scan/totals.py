"""Summaries added up, by agent and model."""

from collections import Counter
from dataclasses import dataclass, field

from dsh_core.api.bill import Bill, Spend
from dsh_core.frontends.replay.costs import bill_to_json
from dsh_core.frontends.replay.readers.reader import Log
from dsh_core.frontends.replay.recordings import next_command
from dsh_core.frontends.replay.scan.summary import FAILURE_KINDS, Example, RouteSummary, Summary
from dsh_core.frontends.replay.suggestions import Suggestion, Suggestions, command_line
from dsh_core.model.jsonio import Json
from dsh_core.model.model_info import TokenUsage

_NOTICEABLE = 0.005
_PANEL = "dsh-plugins panel"


@dataclass
class Tally:
    """The reports of one plugin and kind."""

    plugin: str
    kind: str
    example: Example | None
    log: Log
    """Where the example is."""
    count: int = 0

    @property
    def command(self) -> str:
        """Shows the example in its session."""
        session = ("--session", self.log.session) if self.log.session else ()
        return command_line("replay", str(self.log.path.absolute()), *session)


@dataclass
class Group:
    """One agent's steps with one model. Subagents have groups of their own."""

    agent: str
    route: str
    of_subagents: bool
    sessions: int = 0
    bill: Bill = field(default_factory=Bill)
    spent: Spend = field(default_factory=Spend)
    """The side of each session's bill that most of its steps were really sent on."""
    usage: TokenUsage = field(default_factory=TokenUsage)
    compactions: int = 0
    failed_steps: int = 0
    with_plugins: int = 0
    """Sessions in which the plugins were at work already."""
    sizes: Counter[str] = field(default_factory=Counter)
    tallies: dict[tuple[str, str], Tally] = field(default_factory=dict)
    suggestions: dict[Suggestion, str] = field(default_factory=dict)
    """Each with the first finding that led to it."""

    @property
    def saves(self) -> bool:
        return self.bill.share < 1 - _NOTICEABLE

    @property
    def is_helped(self) -> bool:
        return self.saves or self.failed_steps > 0

    @property
    def next_command(self) -> str | None:
        if self.with_plugins == self.sessions:
            return _PANEL
        if self.is_helped:
            return next_command(self.agent)
        return _PANEL if self.with_plugins else None

    @property
    def failures(self) -> list[Tally]:
        tallies = (tally for tally in self.tallies.values() if tally.kind in FAILURE_KINDS)
        return sorted(tallies, key=lambda tally: -tally.count)

    def add(self, log: Log, route: RouteSummary) -> None:
        mostly_with_plugins = 2 * route.steps_with_plugins > route.bill.steps
        self.sessions += 1
        self.bill += route.bill
        self.spent += route.bill.with_plugins if mostly_with_plugins else route.bill.without_plugins
        self.usage += route.usage
        self.compactions += route.compactions
        self.failed_steps += route.failed_steps
        self.with_plugins += route.steps_with_plugins > 0
        self.sizes.update(route.sizes)
        for reports in route.reports:
            first = Tally(reports.plugin, reports.kind, reports.example, log)
            self.tallies.setdefault((reports.plugin, reports.kind), first).count += reports.count


class Totals:
    def __init__(self) -> None:
        self.sessions = 0
        self.subagents = 0
        self.forks = 0
        """Logs that begin with the replies of another."""
        self.torn = 0
        self.unknown_rows: Counter[str] = Counter()
        self.skipped: list[str] = []
        self.started = float("inf")
        self.ended = 0.0
        self._groups: dict[tuple[str, str, bool], Group] = {}
        self._suggestions = Suggestions()

    @property
    def groups(self) -> list[Group]:
        return [self._groups[key] for key in sorted(self._groups)]

    @property
    def bill(self) -> Bill:
        return sum((group.bill for group in self.groups), Bill())

    def add(self, log: Log, summary: Summary) -> None:
        self.unknown_rows.update(summary.unknown_rows)
        self.torn += summary.is_torn
        if not summary.routes:
            return
        self.subagents += summary.is_subagent
        self.sessions += not summary.is_subagent
        self.started = min(self.started, summary.started)
        self.ended = max(self.ended, summary.ended)
        for route in summary.routes:
            key = (summary.agent, route.route, summary.is_subagent)
            group = self._groups.setdefault(key, Group(*key))
            group.add(log, route)
            for suggestion, reason in route.suggestions:
                group.suggestions.setdefault(self._suggestions.merge(suggestion), reason)

    def to_json(self, language: str) -> Json:
        return {
            "sessions": self.sessions,
            "subagents": self.subagents,
            "forks": self.forks,
            "routes": [_group_to_json(group, language) for group in self.groups],
            "unknownRows": self.unknown_rows,
            "skipped": self.skipped,
        }


def _group_to_json(group: Group, language: str) -> Json:
    usage = group.usage
    return {
        "agent": group.agent,
        "route": group.route,
        "subagents": group.of_subagents,
        "sessions": group.sessions,
        "sessionsWithPlugins": group.with_plugins,
        "steps": group.bill.steps,
        "compactions": group.compactions,
        "usage": {
            "input": usage.input,
            "cacheWrite": usage.cache_write,
            "cacheRead": usage.cache_read,
            "output": usage.output,
        },
        "effects": [
            {"plugin": tally.plugin, "kind": tally.kind, "count": tally.count}
            for tally in group.tallies.values()
        ],
        "failures": [
            {
                "plugin": tally.plugin,
                "kind": tally.kind,
                "count": tally.count,
                "example": tally.example,
                "command": tally.command,
            }
            for tally in group.failures
        ],
        "bill": bill_to_json(group.bill, language),
        "input": group.sizes,
        "next": group.next_command,
        "commands": [suggestion.command() for suggestion in group.suggestions],
    }
