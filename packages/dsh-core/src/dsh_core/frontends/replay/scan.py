"""Replays many sessions and sums them up by route."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from click import style

from dsh_core.api.bill import Bill
from dsh_core.api.words import Words
from dsh_core.engine import Host
from dsh_core.frontends.replay.costs import bill_lines, bill_to_json
from dsh_core.frontends.replay.recordings import blamed_on, open_recording
from dsh_core.frontends.replay.report_json import input_sizes
from dsh_core.frontends.replay.run import Outcome, replay
from dsh_core.frontends.replay.suggestions import Suggestion, Suggestions
from dsh_core.frontends.replay.terminal import harmless, one_line, table, wrap
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.text import clip

_TEXT_CHARS, _TEXTS_PER_KIND = 56, 6
_OTHERS = Words("others", "其他")
_ROUTE = Words("Sessions: {sessions}   Steps: {steps}", "会话：{sessions}   步骤：{steps}")
_HEADINGS = (
    Words("Plugin", "插件"),
    Words("Kind", "类别"),
    Words("What", "内容"),
    Words("Times", "次数"),
)
_CLEAN = Words("No fault found.", "未发现问题。")
_WORTH = Words("Worth running:", "建议运行：")
_NO_STEPS = Words("The sessions hold no step yet.", "这些会话还没有任何步骤。")


@dataclass
class RouteScan:
    sessions: int = 0
    bill: Bill = field(default_factory=Bill)
    sizes: Counter[str] = field(default_factory=Counter)
    texts: dict[tuple[str, str], Counter[str]] = field(default_factory=dict)
    """What was reported and how often, by plugin and kind."""
    suggestions: dict[Suggestion, str] = field(default_factory=dict)
    """Each with the first finding that led to it."""


class Scan:
    """Lets go of each session once it is summed up."""

    def __init__(self, host: Host) -> None:
        self.routes: dict[str, RouteScan] = {}
        self.sessions = 0
        self.skipped: list[str] = []
        self.notes: list[str] = []
        self._host = host
        self._suggestions = Suggestions()

    def read(self, logs: Sequence[Path], on_progress: Callable[[float], None]) -> None:
        def progress(share: float) -> None:
            on_progress((self.sessions + len(self.skipped) + share) / len(logs))

        for log in logs:
            try:
                with blamed_on(log):
                    self._add(log, replay(self._host, open_recording(log), on_progress=progress))
            except (InputError, OSError) as error:
                self.skipped.append(str(error))
            gc.collect()  # A session refers to itself, so nothing else frees it soon.

    def to_json(self, language: str) -> Json:
        routes = [
            {
                "route": name,
                "sessions": route.sessions,
                "steps": route.bill.steps,
                "effects": [
                    {"plugin": plugin, "kind": kind, "count": texts.total()}
                    for (plugin, kind), texts in route.texts.items()
                ],
                "bill": bill_to_json(route.bill, language),
                "input": dict(route.sizes),
                "commands": [suggestion.command() for suggestion in route.suggestions],
            }
            for name, route in sorted(self.routes.items())
        ]
        return {"sessions": self.sessions, "routes": routes, "skipped": self.skipped}

    def lines(self, language: str) -> Iterator[str]:
        if not self.routes:
            yield _NO_STEPS.say(language)
        for index, (name, route) in enumerate(sorted(self.routes.items())):
            if index:
                yield ""
            yield style(one_line(name), bold=True)
            yield from _route_lines(route, language)

    def _add(self, log: Path, outcome: Outcome) -> None:
        self.notes += [f"{log}: {note}" for note in outcome.notes]
        self.sessions += 1
        bills = outcome.bills
        for name, bill in bills.items():
            route = self.routes.setdefault(name, RouteScan())
            route.sessions += 1
            route.bill += bill
        if not bills:
            return
        route = self.routes[next(iter(bills))]
        for activity in outcome.activities:
            if activity.is_request:
                # A route whose only request was refused has no bill.
                route = self.routes.get(activity.text, route)
                route.sizes.update(input_sizes([activity]))
            elif activity.kind not in ("inject", "show"):  # Remedies, not what called for them.
                texts = route.texts.setdefault((activity.plugin, activity.kind), Counter())
                texts[clip(one_line(activity.text), _TEXT_CHARS)] += 1
        for plugin, finding in outcome.findings:
            for suggestion in self._suggestions.add(outcome.session, plugin, finding):
                route.suggestions.setdefault(suggestion, f"{finding.title}\n{finding.text}")


def _route_lines(route: RouteScan, language: str) -> Iterator[str]:
    yield "  " + _ROUTE.say(language, sessions=route.sessions, steps=route.bill.steps)
    rows = []
    for key, texts in sorted(route.texts.items()):
        common = texts.most_common(_TEXTS_PER_KIND)
        if others := texts.total() - sum(count for _, count in common):
            common.append((_OTHERS.say(language), others))
        rows += [[*key, text, f"{count:,}"] for text, count in common]
    headings = [heading.say(language) for heading in _HEADINGS]
    yield ""
    for line in table([headings, *rows], numeric_from=3) if rows else [_CLEAN.say(language)]:
        yield f"  {line}"
    yield from ("", *bill_lines(route.bill, language))
    if route.suggestions:
        yield from ("", f"  {_WORTH.say(language)}")
    for suggestion, reason in route.suggestions.items():
        # As comments, so that the whole passage can be pasted into a shell.
        yield from (style(f"    # {line}", dim=True) for line in wrap(reason, 6))
        yield f"    {harmless(suggestion.command())}"
