"""Every stored session with its digest."""

import math
import time

from dsh_core.panel.digest import Digest, Version, digest_of, pricing_stamp, stamp_of
from dsh_core.panel.grouping import Grouping, Listed
from dsh_core.panel.heading import bare_heading
from dsh_core.runtime.host import Host


class Catalog:
    """Use it from one thread at a time, and `refresh` it first."""

    def __init__(self, host: Host) -> None:
        self.sessions: dict[str, Listed] = {}
        """The last saved comes first."""
        self.pricing = ""
        self._host = host
        self._version: str | None = None
        self._grouping: Grouping | None = None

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
        self._grouping = None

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
        self._grouping = None

    @property
    def grouping(self) -> Grouping:
        if self._grouping is None:
            self._grouping = Grouping(self.sessions)
        return self._grouping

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
