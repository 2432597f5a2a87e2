"""The list of conversations: found by words, sorted, and given a page at a time."""

from collections.abc import Callable
from datetime import date
from functools import cache
from typing import NamedTuple

from msgspec import to_builtins

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.panel.catalog import Catalog
from dsh_core.panel.figures import Figures, total
from dsh_core.panel.grouping import Grouping, Listed
from dsh_core.panel.heading import folded
from dsh_core.panel.query import Query

_SHOWN_BRANCHES = 50


class _Row(NamedTuple):
    id: str
    branches: list[Listed]
    figures: Figures

    @property
    def time(self) -> float:
        return max(branch.digest.heading.time for branch in self.branches)

    @property
    def saving(self) -> tuple[float, float]:
        return self.figures.saved_dollars or 0, self.figures.plain_weight - self.figures.weight


_ORDERS: dict[str, Callable[[_Row], tuple[float, ...]]] = {
    "newest": lambda row: (-row.time,),
    "oldest": lambda row: (row.time,),
    "size": lambda row: (-row.figures.steps, -row.figures.tokens),
    "saving": lambda row: (-row.saving[0], -row.saving[1]),
    "loss": lambda row: row.saving,
}


def session_list(catalog: Catalog, query: Query) -> Json:
    """A conversation is found if one of its branches has all that the query asks for."""
    order = query.get("sort", "newest")
    if order not in _ORDERS:
        raise InputError(f"sort must be one of {', '.join(_ORDERS)}")
    words = folded(query.search).split()
    only = {name: value for name in ("agent", "route", "day") if (value := query.get(name))}
    grouping = catalog.grouping
    conversations = grouping.conversations
    rows = [
        _Row(id_, branches, total(one.figures for one in grouping.counted(branches) if one.figures))
        for id_, branches in conversations.items()
        if any(_is_within(one, only) and _has_all(one, words) for one in branches)
    ]
    rows.sort(key=_ORDERS[order])
    return {
        "sessions": [
            _row_json(row, grouping) for row in rows[query.start : query.start + query.count]
        ],
        "found": len(rows),
        "stored": len(conversations),
        "figures": total(row.figures for row in rows).to_json(),
    }


def branch_json(branch: Listed, grouping: Grouping) -> Json:
    figures = branch.figures and branch.figures.to_json()
    heading: Json = to_builtins(branch.digest.heading)
    is_repeat = branch.id in grouping.repeats
    return heading | {"figures": figures, "problem": branch.problem, "isRepeat": is_repeat}


def _row_json(row: _Row, grouping: Grouping) -> Json:
    is_counted = all(branch.figures for branch in row.branches)
    shown = row.branches[:_SHOWN_BRANCHES] if len(row.branches) > 1 else []
    return branch_json(row.branches[0], grouping) | {
        "id": row.id,
        "figures": row.figures.to_json() if is_counted else None,
        "branchCount": len(row.branches),
        "branches": [branch_json(branch, grouping) for branch in shown],
    }


def _is_within(branch: Listed, only: dict[str, str]) -> bool:
    """Whether it is part of that row or bar of the overview."""
    digest = branch.digest
    facts = (
        {"agent": digest.heading.agent, "route": tally.route, "day": digest.day_of(tally)}
        for tally in digest.tallies
    )
    return not only or any(only.items() <= fact.items() for fact in facts)


def _has_all(branch: Listed, words: list[str]) -> bool:
    if not words:
        return True
    digest = branch.digest
    heading = digest.heading
    days = {heading.day, *map(digest.day_of, digest.tallies)}
    facts = (
        *(heading.id, heading.title, heading.agent, heading.name, heading.project, heading.source),
        *(heading.route, branch.info.name, branch.info.frontend),
        *(tally.route for tally in digest.tallies),
        *map(_spellings, days),
    )
    text = folded(" ".join(facts))
    return all(word in text or word in digest.words for word in words)


@cache
def _spellings(iso: str) -> str:
    """A day as the page shows it in either language, and as people type it."""
    day = date.fromisoformat(iso)
    return (
        f"{iso} {day:%Y/%m/%d} {day.year}/{day.month}/{day.day} {day:%B} {day.day}, "
        f"{day.year}年{day.month}月{day.day}日"
    )
