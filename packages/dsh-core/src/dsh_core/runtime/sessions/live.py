"""The sessions that a host has in memory."""

from collections import OrderedDict
from weakref import WeakValueDictionary

from dsh_core.runtime.plugins.dispatch import log
from dsh_core.runtime.sessions.saver import Saver
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.database import StoreError

LIVE_SESSIONS = 32
"""Kept in memory beyond those in use. Any other is read from the store when it is next needed."""


class LiveSessions:
    """Any thread may `get`. The caller's lock covers the rest."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, Session] = OrderedDict()
        self._in_use: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._evicted: dict[str, Saver] = {}

    def get(self, id: str) -> Session | None:
        return self._in_use.get(id)

    def keep(self, session: Session) -> Session:
        self._in_use[session.id] = self._recent[session.id] = session
        self._evicted.pop(session.id, None)
        self._recent.move_to_end(session.id)
        if len(self._recent) > LIVE_SESSIONS:
            # Another thread may be using it, so it is saved only once nothing refers to it.
            id_, oldest = self._recent.popitem(last=False)
            self._evicted[id_] = oldest.saver
        return session

    def save_abandoned(self) -> None:
        """Save what evicted sessions left behind. Do it before reading one from the store."""
        for id_ in [id_ for id_ in self._evicted if id_ not in self._in_use]:
            try:
                self._evicted.pop(id_).save()
            except StoreError as error:
                log.warning("the end of the idle session %s is not saved: %s", id_, error)

    def close(self, id: str | None = None) -> None:
        """Save and forget one session, or all."""
        for id_ in list(self._in_use) if id is None else [id]:
            if session := self._in_use.pop(id_, None):
                self._recent.pop(id_, None)
                self._evicted.pop(id_, None)
                session.save()
        self.save_abandoned()
