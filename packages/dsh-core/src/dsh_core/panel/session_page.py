"""What a session's page shows."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from dsh_core.api.bill import Bill
from dsh_core.model.events import Activity, Compaction
from dsh_core.model.jsonio import Json
from dsh_core.panel.kept_texts import kept_texts
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.sessions import SessionInfo

_LANGUAGES = ("en", "zh")


def session_heading(info: SessionInfo) -> Json:
    return {
        "id": info.header.id,
        "title": info.title,
        "route": info.route and str(info.route),
        "frontend": info.frontend,
        "parent": info.header.parent,
    }


def session_page(session: Session, activities: Sequence[Activity]) -> Json:
    requests = [activity for activity in activities if activity.is_request]
    # A retry is not another step.
    steps = [next(tries) for _, tries in groupby(requests, lambda r: (r.turn, r.step))]
    return {
        "heading": session_heading(session.info),
        "sent": [step.data["sent"] for step in steps],
        "plain": [step.data["plain"] for step in steps],
        "bill": _bill(session),
        "timeline": _timeline(activities, steps),
        "compactions": _compactions(session.history.compactions, activities, steps),
        "files": [text.heading() for text in kept_texts(session)],
    }


def findings(session: Session) -> list[Json]:
    """Apart from the page, since reviewing a long session takes longer than all the rest."""
    return [{"plugin": name, "title": f.title, "text": f.text} for name, f in session.review()]


def _bill(session: Session) -> Json:
    """With its words in both languages, since the page chooses one by itself."""
    bill = sum(session.bills().values(), Bill())
    return {
        "share": bill.share,
        "verdict": [bill.verdict(language) for language in _LANGUAGES],
        "caveats": [" ".join(bill.caveats(language)) for language in _LANGUAGES],
    }


def _timeline(activities: Sequence[Activity], steps: Sequence[Activity]) -> list[Json]:
    """`step` counts through the whole session, as the plot does."""
    entries, made = [], 0
    for activity in activities:
        upcoming = steps[made] if made < len(steps) else None
        if activity.is_request:
            made += activity is upcoming
            continue
        # Injecting and rewriting come just ahead of the request that they belong to.
        ahead = upcoming is not None and (activity.kind == "inject" or activity.seq == upcoming.seq)
        entries.append({"activity": activity, "step": max(made + ahead, 1)})
    return entries


def _compactions(
    compactions: Sequence[Compaction], activities: Sequence[Activity], steps: Sequence[Activity]
) -> list[Json]:
    rows: list[Json] = [
        {
            "summary": compaction.summary,
            "replaced": len(compaction.shadowed_seqs),
            "time": compaction.event.time,
            "step": bisect_right(steps, compaction.event.seq, key=lambda step: step.seq),
            "checks": [],
        }
        for compaction in compactions
    ]
    seqs = [compaction.event.seq for compaction in compactions]
    for activity in activities:
        if activity.kind == "compaction" and (count := bisect_right(seqs, activity.seq)):
            rows[count - 1]["checks"].append(activity)
    return rows
