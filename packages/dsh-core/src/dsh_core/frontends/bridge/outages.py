"""Turns that ran without Python, as `js/outages.mjs` noted them."""

from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.model.phrase import Phrase

CORE = "core"


def outage_warning(outage: Json, culprit: Phrase | None, language: str) -> Activity:
    """A warning at the step where Python was lost, which may be long past."""
    phrase = Phrase(outage["en"], outage["zh"])
    if culprit:
        phrase = Phrase.join([phrase, culprit], ": ", "：")
    return Activity(
        CORE,
        "warning",
        phrase.say(language),
        {"reason": outage.get("reason")},
        time=outage["time"],
        seq=outage["seq"],
        turn=outage["turn"],
        step=outage["step"],
        phrase=phrase,
    )
