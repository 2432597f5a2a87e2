"""What the plugins saved and did, as numbers that add up over days and sessions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from dsh_core.api.bill import Bill
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.panel.logged_failures import logged_failures
from dsh_core.runtime.billing.account import priced_exchanges
from dsh_core.runtime.billing.exchanges import Exchange
from dsh_core.runtime.sessions.session import Session

TROUBLE_KINDS = frozenset({"warning", "fault", "failure"})
RESCUE_KINDS = frozenset({"rescue", "loop", "repetition", "nudge", "empty", "history"})
"""The kinds of report with which a plugin says that it stepped into a turn that was stuck."""
_YEAR_2001 = 978_307_200
_YEAR_3000 = 32_503_680_000

Priced = list[tuple[Exchange, Bill]]


class Figures(NamedTuple):
    """Each `plain_` figure is the estimate for the same steps without the plugins."""

    steps: int = 0
    unpriced_steps: int = 0
    """Those on a model whose prices are not known. The dollars leave them out."""
    dollars: float = 0.0
    plain_dollars: float = 0.0
    tokens: int = 0
    """Input, cached or not, and output."""
    plain_tokens: int = 0
    weight: float = 0.0
    """The cost in uncached input tokens."""
    plain_weight: float = 0.0
    repairs: int = 0
    rescued_turns: int = 0
    compactions: int = 0
    troubles: int = 0
    """Warnings, plugins' faults and failed requests."""

    @property
    def saved_dollars(self) -> float | None:
        """Below zero for a loss, and None if no price is known."""
        is_priced = self.steps > self.unpriced_steps or not self.steps
        return self.plain_dollars - self.dollars if is_priced else None

    @property
    def saved_tokens(self) -> int:
        return self.plain_tokens - self.tokens

    @property
    def share(self) -> float:
        """As `Bill.share`."""
        if self.plain_dollars and not self.unpriced_steps:
            return self.dollars / self.plain_dollars
        return self.weight / self.plain_weight if self.plain_weight else 1.0

    def to_json(self) -> Json:
        return {
            "steps": self.steps,
            "unpricedSteps": self.unpriced_steps,
            "dollars": self.dollars,
            "plainDollars": self.plain_dollars,
            "savedDollars": self.saved_dollars,
            "tokens": self.tokens,
            "savedTokens": self.saved_tokens,
            "share": self.share,
            "repairs": self.repairs,
            "rescuedTurns": self.rescued_turns,
            "compactions": self.compactions,
            "troubles": self.troubles,
        }


class Tally(NamedTuple):
    """A session's figures on one day and route."""

    day: str
    """In ISO form, by this machine's clock. Empty for a recording that has no times."""
    route: str
    figures: Figures


def total(parts: Iterable[Figures]) -> Figures:
    every = list(parts)
    return every[0] if len(every) == 1 else Figures(*map(sum, zip(*every, strict=True)))


def is_dated(seconds: float) -> bool:
    """A replay gives a recording without times a clock that starts in 2000."""
    return _YEAR_2001 <= seconds < _YEAR_3000


def repair_count(activity: Activity) -> int:
    """One report may stand for several calls, or for a repair that was only reported."""
    if activity.kind != "repair" or activity.data.get("applied") is False:
        return 0
    count = activity.data.get("count")
    return count if type(count) is int and 0 < count < 1 << 32 else 1


def priced_in(session: Session, activities: Sequence[Activity]) -> Priced:
    """`activities` include those that a branch shares."""
    requests = [activity for activity in activities if activity.is_request]
    return list(priced_exchanges(requests, session.history, session.model_info))


def tallies(
    session: Session, priced: Priced, activities: Sequence[Activity], first_seq: int = 0
) -> list[Tally]:
    """`first_seq` leaves out the requests and compactions that a branch shares with its origin."""
    parts: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for seconds, route, figures in _happenings(session, priced, activities, first_seq):
        day = date.fromtimestamp(seconds).isoformat() if is_dated(seconds) else ""
        parts[day, route].append(figures)
    return [Tally(day, route, total(some)) for (day, route), some in parts.items()]


def _happenings(
    session: Session, priced: Priced, activities: Sequence[Activity], first_seq: int
) -> Iterator[tuple[float, str, Figures]]:
    route = str(session.info.route or "")
    routes_by_seq = {}
    for exchange, bill in priced:
        routes_by_seq[exchange.seq] = exchange.route
        if exchange.seq >= first_seq:
            yield exchange.time, exchange.route, _of_bill(bill)
    for compaction in session.history.compactions:
        event = compaction.event
        if event.seq >= first_seq:
            yield event.time / 1000, routes_by_seq.get(event.seq, route), Figures(compactions=1)
    for failure in logged_failures(session.history, activities):
        if failure.seq >= first_seq:
            yield failure.time / 1000, route, Figures(troubles=1)
    yield from _reported(activities, route)


def _reported(activities: Sequence[Activity], route: str) -> Iterator[tuple[float, str, Figures]]:
    """Each report goes to the route of the request before it."""
    route = next((activity.text for activity in activities if activity.is_request), route)
    # A turn counts once, and not at all if it was stopped or given up in the end.
    settled = {a.turn for a in activities if a.kind == "stop" or a.data.get("gave_up")}
    for activity in activities:
        seconds = activity.time / 1000
        if activity.is_request:
            route = activity.text
        elif activity.kind in TROUBLE_KINDS:
            yield seconds, route, Figures(troubles=1)
        elif count := repair_count(activity):
            yield seconds, route, Figures(repairs=count)
        elif activity.kind in RESCUE_KINDS and activity.turn not in settled:
            settled.add(activity.turn)
            yield seconds, route, Figures(rescued_turns=1)


def _of_bill(bill: Bill) -> Figures:
    ours = bill.with_plugins
    plain = bill.without_plugins
    return Figures(
        steps=bill.steps,
        unpriced_steps=bill.steps if ours.dollars is None else 0,
        dollars=ours.dollars or 0.0,
        plain_dollars=plain.dollars or 0.0,
        tokens=ours.tokens.total_input + ours.tokens.output,
        plain_tokens=plain.tokens.total_input + plain.tokens.output,
        weight=ours.weight,
        plain_weight=plain.weight,
    )
