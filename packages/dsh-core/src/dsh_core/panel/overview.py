"""The opening page: all sessions' figures over a period, by day, agent and model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.panel.catalog import Catalog
from dsh_core.panel.figures import Figures, total
from dsh_core.panel.heading import Heading

_PERIODS = ("1", "7", "30", "90", "all")
_USUAL_PERIOD = "30"
_ORIGINS = ("all", "live", "replays")


class _Part(NamedTuple):
    conversation: str
    heading: Heading
    day: str
    route: str
    figures: Figures


def overview(catalog: Catalog, period: str, origin: str) -> Json:
    """Without a `period`, the last 30 days if anything happened in them, or else all time."""
    if period and period not in _PERIODS:
        raise InputError(f"period must be one of {', '.join(_PERIODS)}")
    if origin not in _ORIGINS:
        raise InputError(f"origin must be one of {', '.join(_ORIGINS)}")
    every = list(_parts(catalog))
    parts = [p for p in every if origin == "all" or p.heading.is_replay == (origin == "replays")]
    if not period:
        start = _first_day(_USUAL_PERIOD)
        is_recent = any(part.day >= start and not part.heading.is_replay for part in parts)
        period = _USUAL_PERIOD if is_recent else "all"
    start = _first_day(period)
    parts = [part for part in parts if part.day >= start]
    days = sorted(_split(parts, lambda part: part.day), key=lambda row: row["name"])
    return {
        "period": period,
        "first": start or (days[0]["name"] if days else None),
        "last": date.today().isoformat() if start else (days[-1]["name"] if days else None),
        "stored": len(catalog.grouping.conversations),
        "conversations": len({part.conversation for part in parts}),
        "replays": len({part.conversation for part in parts if part.heading.is_replay}),
        "isMixed": len({part.heading.is_replay for part in every}) > 1,
        "figures": total(part.figures for part in parts).to_json(),
        "days": days,
        "agents": _split(parts, lambda part: part.heading.agent),
        "models": _split(parts, lambda part: part.route),
    }


def _parts(catalog: Catalog) -> Iterator[_Part]:
    grouping = catalog.grouping
    for id_, branches in grouping.conversations.items():
        for branch in grouping.counted(branches):
            digest = branch.digest
            for tally in digest.tallies:
                yield _Part(id_, digest.heading, digest.day_of(tally), tally.route, tally.figures)


def _first_day(period: str) -> str:
    return "" if period == "all" else (date.today() - timedelta(int(period) - 1)).isoformat()


def _split(parts: Sequence[_Part], name_of: Callable[[_Part], str]) -> list[Json]:
    """The one with the most steps comes first."""
    groups: dict[str, list[_Part]] = defaultdict(list)
    for part in parts:
        groups[name_of(part)].append(part)
    rows: list[Json] = [
        {
            "name": name,
            "conversations": len({part.conversation for part in group}),
            "figures": total(part.figures for part in group).to_json(),
        }
        for name, group in groups.items()
    ]
    return sorted(rows, key=lambda row: -row["figures"]["steps"])
