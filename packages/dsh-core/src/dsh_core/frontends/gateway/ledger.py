"""Finds the session that a client's history left off in, and lends it to one request at a time."""

import logging
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from dsh_core.frontends.gateway.identity import Identity, next_key
from dsh_core.model.errors import InputError
from dsh_core.model.history import History
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.messages import Message
from dsh_core.runtime.host import Host
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.memory import Snapshot
from dsh_core.runtime.sessions.save_pacer import SavePacer
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.database import StoreError
from dsh_core.storage.links import LinkStore

GATEWAY = Frontend("gateway", workspace=False, autosave=False)
LINK_FORMAT = 1
RECENT_LINKS = 512
"""Kept in memory too, for requests still under way and for a store that cannot be written."""
_BATCH = 64
log = logging.getLogger("dsh_core.gateway")


class Link(Struct, frozen=True):
    """A moment in a session at which it had seen exactly the client's first `items`."""

    format: int
    mark: Snapshot
    items: int
    setup: str
    time: float
    replied: bool
    """The gateway has answered in this conversation. Before that, any number begin alike."""
    settings: str | None = None
    """Set when a step had begun, as a digest of its settings: a retry starts from here."""


class Ledger:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._recent: OrderedDict[bytes, Link] = OrderedDict()
        self._busy: set[str] = set()
        self._lock = threading.Lock()
        self._pacer = SavePacer()  # One for all sessions, or each client would wait in turn.
        try:
            self.salt = self._store().salt()
        except StoreError as error:
            log.warning("%s; conversations will not survive a restart", error)
            self.salt = secrets.token_bytes(32)

    def matches(self, identity: Identity) -> Iterator[Link]:
        """The links along a history, the latest first."""
        keys = identity.keys[:0:-1]
        for start in range(0, len(keys), _BATCH):
            for key, link in self._read(keys[start : start + _BATCH]):
                if link.setup != identity.setup:
                    link = self.get(next_key(key, identity.setup)) or link
                yield link

    def get(self, key: bytes) -> Link | None:
        return next((link for _, link in self._read([key])), None)

    def place(self, key: bytes, link: Link) -> bytes:
        """The key under which `link` does not displace another conversation's."""
        other = self.get(key)
        return next_key(key, link.setup) if other and other.setup != link.setup else key

    def remember(self, key: bytes, link: Link) -> None:
        with self._lock:
            self._recent[key] = link
            self._recent.move_to_end(key)
            if len(self._recent) > RECENT_LINKS:
                self._recent.popitem(last=False)

    def save(self, session: Session, links: dict[bytes, Link]) -> None:
        """The session goes first, so that no stored link points at what was not stored."""
        saved = self._pacer.attempt(session.save)
        if saved and session.data.memory.stored and links:
            rows = [(key, link.mark.base.session, dump_json(link)) for key, link in links.items()]
            try:
                self._store().write(rows)
            except StoreError as error:
                session.warn(f"{error}; the conversation goes on in memory")

    def begin(self) -> Session:
        return self._lend(self.host.session(_new_id(), frontend=GATEWAY))

    def messages_at(self, mark: Snapshot) -> list[Message]:
        """The model's history as it was then."""
        if (session := self._find(mark)) is None:
            return []
        history = History(session.info.header)
        for event in session.history.events[: mark.base.events]:
            history.apply(event)
        return history.messages

    def resume(self, mark: Snapshot, inherit_settings: bool = True) -> Session | None:
        """The session if it is free and still at `mark`, else a fork. None if it is gone."""
        if (session := self._find(mark)) is None:
            return None
        with self._lock:
            if session.id not in self._busy and session.history.next_seq == mark.base.events:
                return self._lend(session)
        try:
            return self.fork(mark, inherit_settings)
        except InputError:
            return None

    def fork(self, mark: Snapshot, inherit_settings: bool = True) -> Session:
        return self._lend(self.host.fork(mark, _new_id(), GATEWAY, related=inherit_settings))

    def release(self, session: Session) -> None:
        self._busy.discard(session.id)

    def _find(self, mark: Snapshot) -> Session | None:
        try:
            session = self.host.find_session(mark.base.session, GATEWAY)
            if session and session.history.next_seq < mark.base.events:
                self.host.close_session(session.id)  # Another gateway has carried it on.
                session = self.host.find_session(session.id, GATEWAY)
        except StoreError as error:
            log.warning("%s", error)
            return None
        return session

    def _lend(self, session: Session) -> Session:
        self._busy.add(session.id)
        return session

    def _store(self) -> LinkStore:
        return LinkStore(self.host.store.database)

    def _read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Link]]:
        stored: dict[bytes, bytes] = {}
        with suppress(StoreError):  # Saving tells the user.
            stored = self._store().read(keys)
        for key in keys:
            link = self._recent.get(key)
            if link is None and key in stored:
                with suppress(ValueError):
                    link = msgspec.convert(load_json(stored[key]), Link)
            if link and link.format == LINK_FORMAT:
                yield key, link


def _new_id() -> str:
    return f"gw-{secrets.token_hex(8)}"
