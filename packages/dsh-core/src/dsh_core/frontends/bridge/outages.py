"""Turns that ran without Python, as `js/outages.mjs` noted them."""

import msgspec

from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.model.phrase import Phrase

CORE = "core"


class _Outage(msgspec.Struct):
    en: str
    zh: str
    time: int
    seq: int
    turn: int
    step: int
    reason: str = ""


def outage_warnings(noted: list[Json], culprit: Phrase | None, language: str) -> list[Activity]:
    """A warning at each step where Python was lost, which may be long past."""
    try:
        outages = msgspec.convert(noted, list[_Outage])
    except msgspec.ValidationError:
        return []  # A damaged record must not keep the session from opening.
    return [_warning(outage, culprit, language) for outage in outages]


def _warning(outage: _Outage, culprit: Phrase | None, language: str) -> Activity:
    phrase = Phrase(outage.en, outage.zh)
    if culprit:
        phrase = Phrase.join([phrase, culprit], ": ", "：")
    return Activity(
        CORE,
        "warning",
        phrase.say(language),
        {"reason": outage.reason},
        time=outage.time,
        seq=outage.seq,
        turn=outage.turn,
        step=outage.step,
        phrase=phrase,
    )
