"""Files each reply under its evidence, and lends a session to one request at a time."""

import logging
import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_core.engine import Frontend, Host, SavePacer, Session, Snapshot, StoreError
from dsh_core.frontends.gateway.evidence import Clue
from dsh_core.frontends.gateway.lost_clients import LostClients
from dsh_core.frontends.gateway.summaries import Summary
from dsh_core.model.jsonio import dump_json, load_json

LINK_FORMAT = 2
RECENT_LINKS = 2048
"""Kept in memory too, for sessions that are not stored and a store that cannot be written."""
log = logging.getLogger("dsh_core.gateway")


class Link(Struct, frozen=True, omit_defaults=True):
    """An entry of the index: the moment in a session just after one of its replies."""

    format: int
    snapshot: Snapshot
    family: str
    """The session that its line of forks began with."""
    owner: str
    name: str | None = None
    partial: bool = False
    """The session has seen messages that the client no longer sends."""
    shared: bool = False
    """Other conversations have been word for word the same up to here."""
    ambiguous: bool = False
    """Two conversations that may differ have this key, so it leads to neither."""
    summary: Summary | None = None

    @property
    def session(self) -> str:
        return self.snapshot.base.session


class SessionIndex:
    def __init__(
        self, host: Host, frontend: Frontend, agent: str = "", cwd: str | None = None
    ) -> None:
        self.host = host
        self.agent = agent
        self._cwd = cwd
        self.lost_clients = LostClients(host)
        self._frontend = frontend
        self._recent: OrderedDict[bytes, Link] = OrderedDict()
        self._busy: set[str] = set()
        self._lock = threading.RLock()
        self._pacer = SavePacer()  # One for all sessions, or each client would wait in turn.
        try:
            self.salt = host.links.salt()
        except StoreError as error:
            log.warning("%s; conversations will not survive a restart", error)
            self.salt = secrets.token_bytes(32)

    def read(self, keys: Sequence[bytes]) -> dict[bytes, Link]:
        found = {key: _decoded(body) for key, body in self.read_stored(keys).items()}
        with self._lock:
            for key in keys:
                stored = found.get(key)
                # Another gateway may have found the key to be ambiguous.
                if key in self._recent and not (stored and stored.ambiguous):
                    found[key] = self._recent[key]
        return {key: link for key, link in found.items() if link}

    def read_stored(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with suppress(StoreError):  # Saving tells the user.
            return self.host.links.read(keys)
        return {}

    def newest(self, prefix: bytes, count: int) -> list[Link]:
        """Those whose keys begin with `prefix`, the latest first."""
        with self._lock:
            found = {k: link for k, link in reversed(self._recent.items()) if k.startswith(prefix)}
        with suppress(StoreError):
            for key, body in self.host.links.newest(prefix, count):
                if key not in found and (link := _decoded(body)):
                    found[key] = link
        return list(found.values())[:count]

    def file(self, clues: Sequence[Clue], link: Link) -> dict[bytes, Link]:
        """Returns what to `save`. A key that another conversation has is marked as that."""
        with self._lock:
            taken = self.read([clue.key for clue in clues])
            filed = {clue.key: _after_clash(clue, link, taken.get(clue.key)) for clue in clues}
            return self.remember(filed)

    def remember(self, links: dict[bytes, Link]) -> dict[bytes, Link]:
        with self._lock:
            for key, link in links.items():
                self._recent[key] = link
                self._recent.move_to_end(key)
            while len(self._recent) > RECENT_LINKS:
                self._recent.popitem(last=False)
        return links

    def save(self, session: Session, links: dict[bytes, Link]) -> None:
        """The session goes first, so that no stored link points at what was not stored."""
        if self._pacer.attempt(session.save):
            self.save_links(session, links)

    def save_links(self, session: Session, links: dict[bytes, Link]) -> None:
        rows = [
            (key, link.session, dump_json(link))
            for key, link in links.items()
            if session.is_stored or link.ambiguous
        ]
        try:
            if rows:
                self.host.links.write(rows)
        except StoreError as error:
            log.warning("%s; the conversation goes on in memory", error)

    def find(self, snapshot: Snapshot) -> Session | None:
        """The session, to read. None if it is gone, or no longer holds the snapshot."""
        base = snapshot.base
        try:
            session = self.host.find_session(base.session, self._frontend)
            if session and session.history.next_seq < base.events:
                self.host.close_session(session.id)  # Another gateway has carried it on.
                session = self.host.find_session(session.id, self._frontend)
        except StoreError as error:
            log.warning("%s", error)
            return None
        return session if session and session.history.next_seq >= base.events else None

    def borrow(self, session: Session) -> bool:
        """False if another request has it."""
        with self._lock:
            is_free = session.id not in self._busy
            self._busy.add(session.id)
            return is_free

    def release(self, session: Session) -> None:
        self._busy.discard(session.id)

    def begin(self, stored: bool = True) -> Session:
        return self.host.session(_new_id(), cwd=self._cwd, frontend=self._frontend, stored=stored)

    def fork(self, origin: Session, link: Link, stored: bool = True) -> Session:
        return self.host.fork(
            link.snapshot,
            _new_id(),
            self._frontend,
            related=not (link.shared and stored),
            stored=stored,
            origin=origin,
        )


def _after_clash(clue: Clue, link: Link, other: Link | None) -> Link:
    if other is None or (other.session == link.session and not other.ambiguous):
        return link
    if clue.kind == "history" and not (link.partial or other.partial or other.ambiguous):
        # Both were given the very same text, so neither knows anything that the other may not.
        return replace(link, shared=other.shared or other.family != link.family)
    is_branch = (other.family, other.owner) == (link.family, link.owner)
    return replace(link, ambiguous=other.ambiguous or not is_branch)


def _decoded(body: bytes) -> Link | None:
    with suppress(ValueError):
        link = msgspec.convert(load_json(body), Link)
        return link if link.format == LINK_FORMAT else None
    return None


def _new_id() -> str:
    return f"gw-{secrets.token_hex(8)}"
