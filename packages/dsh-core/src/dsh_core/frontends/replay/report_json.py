"""An outcome for programs."""

from collections.abc import Iterable
from dataclasses import asdict

from msgspec.structs import replace

from dsh_core.frontends.replay.costs import bill_to_json
from dsh_core.frontends.replay.report import notes_on
from dsh_core.frontends.replay.run import Outcome
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json

_SIZE_KEYS = ("sent", "cached", "added", "plain", "plainCached")


def json_report(outcome: Outcome) -> Json:
    counts = outcome.counts
    return {
        "session": outcome.session.id,
        "counts": {
            "turns": counts.turns,
            "steps": counts.steps,
            "toolCalls": counts.tool_calls,
            "compactions": counts.compactions,
        },
        "effects": [
            replace(effect, time=effect.time - outcome.time_zero) for effect in outcome.effects
        ],
        "findings": [{"plugin": name, **asdict(finding)} for name, finding in outcome.findings],
        "bill": bill_to_json(outcome.bill, outcome.session.settings.language),
        "input": input_sizes(outcome.activities),
        "notes": notes_on(outcome),
        "unknownRows": outcome.unknown_rows,
    }


def input_sizes(activities: Iterable[Activity]) -> Json:
    """Characters over all requests."""
    sizes = [activity.data for activity in activities if activity.is_request]
    return {key: sum(size[key] for size in sizes) for key in _SIZE_KEYS}
