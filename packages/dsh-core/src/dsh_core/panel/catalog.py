"""Every stored session with its digest, and which sessions are branches of one conversation."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from dsh_core.panel.digest import Digest, Version, digest_of, pricing_stamp, stamp_of
from dsh_core.panel.figures import Figures
from dsh_core.panel.heading import bare_heading
from dsh_core.runtime.host import Host
from dsh_core.storage.sessions import SessionInfo

_SECOND_TRY_SECONDS = 3600
_SECOND_TRY_SESSIONS = 20


@dataclass
class Listed:
    info: SessionInfo
    saved: Version
    digest: Digest
    """It may be out of date, or hold only a bare heading, until the session has been read."""
    figures: Figures | None = None
    """None until then."""
    problem: str = ""
    """Why it cannot be read."""

    @property
    def id(self) -> str:
        return self.info.header.id


class Catalog:
    """Use it from one thread at a time, and `refresh` it first."""

    def __init__(self, host: Host) -> None:
        self.sessions: dict[str, Listed] = {}
        """The last saved comes first."""
        self.pricing = ""
        self._host = host
        self._version: str | None = None

    def refresh(self) -> None:
        """Notice what was saved or removed. It reads no session's events."""
        store = self._host.store
        if not store.exists:
            return
        self.pricing = pricing_stamp(self._host)
        if (version := store.digests.version_of_all()) == self._version:
            return
        versions = sorted(store.digests.versions().items(), key=lambda row: -row[1][1])
        listed = (self._listed(id_, saved) for id_, saved in versions)
        self.sessions = {one.id: one for one in listed if one}
        self._version = version

    def catch_up(self, seconds: float = math.inf, *, only_new: bool = False) -> int:
        """Read sessions, the newest first, for about that long. Returns how many still wait."""
        deadline = time.monotonic() + seconds
        waiting = [
            one
            for one in self.sessions.values()
            if (not one.digest.stamp if only_new else self._is_behind(one))
        ]
        for done, one in enumerate(waiting, 1):
            self.read(one)
            if time.monotonic() > deadline:
                return len(waiting) - done
        return 0

    def read(self, one: Listed) -> None:
        """Bring its digest up to date."""
        if not self._is_behind(one):
            return
        digest = None
        try:
            digest = digest_of(self._host, one.id, one.saved, self.pricing)
            one.problem = ""
        except ValueError as error:  # One damaged session must not hide the others.
            one.problem = str(error)
        one.digest = digest or Digest(stamp_of(one.saved, self.pricing), one.digest.heading)
        one.figures = one.digest.figures

    def conversations(self) -> dict[str, list[Listed]]:
        """By the id of the session that each began with: its branches, the last saved first."""
        origins = self._origins()
        found: dict[str, list[Listed]] = defaultdict(list)
        for id_, one in self.sessions.items():
            *_, first = _line(id_, origins)
            found[first].append(one)
        return found

    def branches(self, id_: str) -> list[Listed]:
        """Those of the conversation that `id_` belongs to."""
        *_, first = _line(id_, self._origins())
        return self.conversations().get(first, [])

    def newest_from(self, id_: str) -> str:
        """The session in which what began as `id_` last went on."""
        origins = self._origins()
        return next((other for other in self.sessions if id_ in _line(other, origins)), id_)

    def _listed(self, id_: str, saved: Version) -> Listed | None:
        known = self.sessions.get(id_)
        if known and known.saved == saved:
            return known
        info = self._host.store.sessions.info(id_)
        if info is None:
            return None
        if known:
            return Listed(info, saved, known.digest, known.figures)
        return Listed(info, saved, Digest("", bare_heading(info, saved[1])))

    def _is_behind(self, one: Listed) -> bool:
        return one.digest.stamp != stamp_of(one.saved, self.pricing)

    def _origins(self) -> dict[str, str]:
        """For each branch, the stored session that it left."""
        origins = dict(self._second_tries())
        for id_, one in self.sessions.items():
            for origin in (one.info.family, one.info.base and one.info.base.session):
                if origin and origin in self.sessions:
                    origins[id_] = origin
        return origins

    def _second_tries(self) -> Iterator[tuple[str, str]]:
        """A client whose first request failed has no evidence to show, and gets a new session."""
        by_client: dict[object, list[Listed]] = defaultdict(list)
        for one in self.sessions.values():
            if one.info.frontend == "gateway" and not one.info.base:
                by_client[one.info.agent, one.info.name].append(one)
        for sessions in by_client.values():
            sessions.sort(key=lambda one: one.info.created)
            for position, failed in enumerate(sessions):
                if not failed.digest.has_reply and failed.figures and failed.figures.troubles:
                    following = sessions[position + 1 : position + 1 + _SECOND_TRY_SESSIONS]
                    if later := next((s for s in following if _is_second_try(failed, s)), None):
                        yield later.id, failed.id


def _is_second_try(failed: Listed, later: Listed) -> bool:
    task = failed.digest.heading.title
    is_same = bool(failed.info.name or (task and later.digest.heading.title.startswith(task)))
    return is_same and later.info.created - failed.saved[1] < _SECOND_TRY_SECONDS


def _line(id_: str, origins: dict[str, str]) -> dict[str, None]:
    """The session, its origin, and so on."""
    line = {id_: None}
    while (id_ := origins.get(id_, id_)) not in line:
        line[id_] = None
    return line
