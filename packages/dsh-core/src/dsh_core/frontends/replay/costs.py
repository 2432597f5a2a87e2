"""What the requests of a replay would have cost, with the plugins and without."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dsh_core.api.words import Words
from dsh_core.frontends.replay.run import Outcome
from dsh_core.frontends.replay.terminal import table
from dsh_core.model.meter import input_cost

CACHED_PRICES = (0.1, 0.02)
_HEADINGS = (Words("without plugins", "无插件"), Words("with", "有插件"), Words("change", "变化"))
_SENT = Words("Characters sent", "发送字符数")
_ADDED = Words("of which plugin tools and notes", "其中插件的工具与消息")
_COST = Words("Net cost, cache reads at {price:.0%}", "净成本（缓存按 {price:.0%} 计价）")


@dataclass
class Bill:
    """Characters over all requests. `plain` is without the plugins."""

    steps: int = 0
    sent: int = 0
    cached: int = 0
    plain: int = 0
    plain_cached: int = 0
    added: int = 0
    """The part of `sent` that is the plugins' tool schemas and messages."""

    def add(self, other: "Bill") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def bills_by_route(outcome: Outcome) -> dict[str, Bill]:
    bills: dict[str, Bill] = defaultdict(Bill)
    last_step = None
    for request in (activity for activity in outcome.activities if activity.is_request):
        step = request.turn, request.step
        sizes = (request.data[key] for key in ("sent", "cached", "plain", "plainCached", "added"))
        bills[request.text].add(Bill(int(step != last_step), *sizes))  # A retry is no new step.
        last_step = step
    return bills


def total(bills: Iterable[Bill]) -> Bill:
    whole = Bill()
    for bill in bills:
        whole.add(bill)
    return whole


def cost_table(bill: Bill, language: str) -> Iterator[str]:
    def compare(label: str, plain: float, ours: float) -> list[str]:
        change = f"{ours / plain - 1:+.0%}" if plain else ""
        return [label, f"{plain:,.0f}", f"{ours:,.0f}", change]

    rows = [["", *(heading.say(language) for heading in _HEADINGS)]]
    rows.append(compare(_SENT.say(language), bill.plain, bill.sent))
    if bill.added:
        rows.append([f"- {_ADDED.say(language)}", "", f"{bill.added:,}", ""])
    for price in CACHED_PRICES:
        plain = input_cost(bill.plain, bill.plain_cached, price)
        ours = input_cost(bill.sent, bill.cached, price)
        rows.append(compare(_COST.say(language, price=price), plain, ours))
    return (f"  {line}" for line in table(rows, numeric_from=1))
