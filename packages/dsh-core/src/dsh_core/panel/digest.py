"""One session boiled down for lists and totals. No step pays for it: it is made when asked for."""

import hashlib
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import version

import msgspec
from msgspec import Struct

from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.panel.as_run import copy_as_run
from dsh_core.panel.figures import Figures, Tally, priced_in, tallies, total
from dsh_core.panel.heading import Heading, read_heading
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.storage.database import StoreError

_FORMAT = 2

Version = tuple[int, float]
"""A session's revision, and the time of its last save."""


class Digest(Struct, frozen=True):
    stamp: str
    """All that it was made from. A stored digest with another stamp is made anew."""
    heading: Heading
    words: str = ""
    tallies: list[Tally] = []
    """Of what is the session's own, so that the branches of a conversation add up."""
    has_reply: bool = True

    @property
    def figures(self) -> Figures:
        return total(tally.figures for tally in self.tallies)

    def day_of(self, tally: Tally) -> str:
        """A recording without times counts on the day on which it was saved."""
        return tally.day or self.heading.day


def session_figures(host: Host, id_: str) -> Figures:
    """A stored session's own figures: a branch leaves out what it shares. Empty if not stored."""
    saved = host.store.digests.versions().get(id_) if host.store.exists else None
    digest = saved and digest_of(host, id_, saved, pricing_stamp(host))
    return digest.figures if digest else Figures()


def pricing_stamp(host: Host) -> str:
    """Changes with whatever, outside the sessions, their figures depend on."""
    overrides = host.store.overrides
    saved = overrides.read(overrides.scopes()).items()
    scoped = [(scope, own[CORE]["models"]) for scope, own in saved if "models" in own.get(CORE, ())]
    facts = (_FORMAT, _releases(), time.tzname, host.resolve().values[CORE].models, scoped)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def stamp_of(saved: Version, pricing: str) -> str:
    return f"{saved}:{pricing}"


def digest_of(host: Host, id_: str, saved: Version, pricing: str) -> Digest | None:
    """The stored one if it still holds, or else a new one. None if the session has gone."""
    stamp = stamp_of(saved, pricing)
    with suppress(ValueError):
        body = host.store.digests.read(id_)
        if body and (digest := msgspec.convert(load_json(body), Digest)).stamp == stamp:
            return digest
    session = copy_as_run(host, id_)
    if session is None:
        return None
    info = session.info
    own = host.store.sessions.activities(id_)
    priced = priced_in(
        session, host.store.sessions.inherited_activities(info) if info.base else own
    )
    digest = Digest(
        stamp,
        *read_heading(info, session.history, saved[1]),
        tallies(session, priced, own, info.base.events if info.base else 0),
        any(event.type == "assistant/message" for event in session.history.events),
    )
    with suppress(StoreError):  # It is then only made again next time.
        host.store.digests.write(id_, dump_json(digest))
    return digest


@cache
def _releases() -> tuple[str, str]:
    return version("dsh-core"), version("genai-prices")
