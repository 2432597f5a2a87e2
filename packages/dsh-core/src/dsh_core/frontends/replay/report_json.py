"""An outcome for programs."""

from dataclasses import asdict

from dsh_core.frontends.replay.costs import Bill, bills_by_route, total
from dsh_core.frontends.replay.run import Outcome
from dsh_core.model.jsonio import Json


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
        "effects": outcome.effects,
        "findings": [{"plugin": name, **asdict(finding)} for name, finding in outcome.findings],
        "input": bill_to_json(total(bills_by_route(outcome).values())),
        "notes": outcome.notes,
    }


def bill_to_json(bill: Bill) -> Json:
    return {
        "sent": bill.sent,
        "cached": bill.cached,
        "added": bill.added,
        "plain": bill.plain,
        "plainCached": bill.plain_cached,
    }
