"""Finds the session that a request belongs to, by the evidence in it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from dsh_core.engine import Edit, Run, Session
from dsh_core.frontends.gateway import summaries
from dsh_core.frontends.gateway.evidence import Clue, Evidence, chained, is_distinctive
from dsh_core.frontends.gateway.first_links import find_first_link
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.frontends.gateway.session_index import Link, SessionIndex

_REPLIES_AT_ONCE = 64
_NEWEST_LINKS = 256
_NEWEST_SESSIONS = 16
"""A client asks for a summary right after a step, so a paste is compared with this many only."""
_PREFIX_BYTES = 16


class Found(NamedTuple):
    session: Session
    link: Link
    summary: int | None = None
    """The position of the message that holds the summary which led here."""

    @property
    def is_newest(self) -> bool:
        """The session has answered nothing since."""
        later = self.session.history.events[self.link.snapshot.base.events :]
        return not any(e.client and e.message and e.message.role == "assistant" for e in later)


class Finder:
    """`target` is the URL that the request goes to."""

    def __init__(
        self, index: SessionIndex, request: ClientRequest, evidence: Evidence, target: str
    ) -> None:
        self._index = index
        self._request = request
        self._evidence = evidence
        self._target = target

    def conversation(self) -> Found | None:
        """The latest point of a session that the request's history goes on from."""
        by_reply = next(self._by_replies(), None)
        if by_reply and by_reply.is_newest:
            return by_reply
        return self._unanswered() or self._by_summary() or by_reply or self._by_first_link()

    def quoted(self) -> Found | None:
        """The session whose history the request pastes. Of two that fit as well, neither."""
        paste = "\n".join(entry.message.text for entry in self._request.entries)
        scored = []
        for link in self._of_this_client("latest")[:_NEWEST_SESSIONS]:
            if session := self._index.find(link.snapshot):
                count = summaries.messages_quoted(paste, session.history.messages[:])
                scored.append((count, Found(session, link)))
        best = max((count for count, _ in scored), default=0)
        winners = [found for count, found in scored if count == best]
        is_one = len({found.link.family for found in winners}) == 1
        return winners[0] if best and is_one else None

    def key_among(self, group: str, member: str) -> bytes:
        """A key that `_of_this_client` lists under `group`."""
        return self._prefix(group) + chained(b"", member)[:_PREFIX_BYTES]

    def _by_replies(self) -> Iterator[Found]:
        pending = self._evidence.clues_from_the_end()
        count = 1  # Nearly always, the newest reply is the one.
        while batch := [clue for clues in islice(pending, count) for clue in clues]:
            count = _REPLIES_AT_ONCE
            links = self._index.read([clue.key for clue in batch])
            for clue in batch:
                found = self._at(links.get(clue.key))
                if found and self._bears_out(clue, found):
                    yield found

    def _bears_out(self, clue: Clue, found: Found) -> bool:
        """With only its last exchange to go by, the history must hold nothing foreign before it."""
        if clue.kind != "last-exchange":
            return True
        entries = self._request.entries
        session = found.session
        if session.history.next_seq > found.link.snapshot.base.events:
            session = self._index.fork(session, found.link, stored=False)
        changes = Run(self._index.host, session).changes(entries)
        is_foreign = any(isinstance(change, Edit) and not change.marks_a_gap for change in changes)
        return is_distinctive(entries) and not is_foreign

    def _unanswered(self) -> Found | None:
        """The very same request, from before it failed."""
        key = self._evidence.whole_request
        found = self._at(self._index.read([key]).get(key))
        return found if found and found.is_newest else None

    def _by_summary(self) -> Found | None:
        links = self._of_this_client("summaries")
        texts = summaries.searchable_texts(self._request.entries) if links else []
        matches = []
        for link in links:
            position = summaries.find_quotation(texts, link.summary) if link.summary else None
            if position is not None and (found := self._at(link)):
                matches.append(found._replace(summary=position))
        # Two conversations were given the same summary, and nothing tells which this one is.
        is_one = len({found.link.family for found in matches}) == 1
        return matches[0] if is_one else None

    def _by_first_link(self) -> Found | None:
        return self._at(find_first_link(self._index, self._request, self._evidence, self._target))

    def _at(self, link: Link | None) -> Found | None:
        session = self._index.find(link.snapshot) if link and not link.ambiguous else None
        return Found(session, link) if session and link else None

    def _of_this_client(self, group: str) -> list[Link]:
        """Under the same API key, and under no other name."""
        name = self._evidence.name
        links = self._index.newest(self._prefix(group), _NEWEST_LINKS)
        return [link for link in links if None in (name, link.name) or link.name == name]

    def _prefix(self, group: str) -> bytes:
        return chained(self._evidence.account, group)[:_PREFIX_BYTES]
