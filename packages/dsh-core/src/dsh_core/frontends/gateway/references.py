"""Finds a session by the id under which the provider has stored one of its replies.

The provider's copy lacks what the plugins changed, so a client cannot go on from that one.
"""

import hmac
from collections.abc import Mapping, Sequence

from dsh_core.engine import Session, Snapshot, canonical
from dsh_core.frontends.gateway.evidence import KEY_HEADERS
from dsh_core.frontends.gateway.session_index import LINK_FORMAT, Link, SessionIndex
from dsh_core.model.messages import Message


class References:
    """Those of one API key at one upstream. `query` is the URL's, which may hold the key."""

    def __init__(
        self, index: SessionIndex, upstream: str, headers: Mapping[str, str], query: str
    ) -> None:
        self._index = index
        self._account = [upstream, query, *(headers.get(name) for name in KEY_HEADERS)]

    def file(self, session: Session, ids: Sequence[str]) -> None:
        """`ids` lead to the session as it is now."""
        snapshot = Snapshot(session.snapshot().base, {})  # Only its messages are ever read.
        link = Link(LINK_FORMAT, snapshot, session.info.family or session.id, "")
        links = self._index.remember({self._key(name): link for name in ids})
        self._index.save_links(session, links)

    def histories(self, ids: Sequence[str]) -> dict[str, Sequence[Message]]:
        """For each of `ids` that was filed, the messages up to its reply."""
        names = {self._key(name): name for name in ids}
        found: dict[str, Sequence[Message]] = {}
        for key, link in self._index.read(list(names)).items():
            if session := self._index.find(link.snapshot):
                found[names[key]] = self._index.fork(session, link, stored=False).history.messages
        return found

    def _key(self, name: str) -> bytes:
        return hmac.digest(
            self._index.salt, canonical(["reference", self._account, name]), "sha256"
        )
