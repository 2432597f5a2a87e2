"""Finds the session that a request belongs to, by the evidence in it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from dsh_core.engine import Change, Compact, Edit, Entry, Prune, Run, Session
from dsh_core.frontends.gateway import summaries
from dsh_core.frontends.gateway.evidence import Clue, Evidence
from dsh_core.frontends.gateway.first_links import find_first_link
from dsh_core.frontends.gateway.pastes import Paste
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.frontends.gateway.session_index import Link, SessionIndex
from dsh_core.model.messages import PROMPT_ROLES

_LOOK_UPS_AT_ONCE = 128
_NEWEST_LINKS = 256
_NEWEST_SESSIONS = 24
"""A client asks for a summary right after a step, so a paste is compared with this many only."""
_GREETING_CHARS = 80
_LONG_MESSAGE_CHARS = 200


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

    @property
    def has_moved_on(self) -> bool:
        return self.session.history.next_seq > self.link.snapshot.base.events


class Pasted(NamedTuple):
    found: Found
    is_certain: bool
    """False where the paste has only a little of the session, or as much of another."""


class Finder:
    """`target` is the URL that the request goes to."""

    def __init__(
        self, index: SessionIndex, request: ClientRequest, evidence: Evidence, target: str
    ) -> None:
        self._index = index
        self._request = request
        self._evidence = evidence
        self._target = target

    @cached_property
    def by_reply(self) -> Found | None:
        """At the newest of the history's replies that a session is known to have given."""
        return next(self._by_replies(), None)

    def conversation(self) -> Found | None:
        """The latest point of a session that the request's history goes on from."""
        by_reply = self.by_reply
        if by_reply and by_reply.is_newest:
            return by_reply
        if unanswered := self._unanswered():
            return unanswered
        known = [found for found in (by_reply, self._by_summary()) if found]
        if len(known) == 2 and known[0].link.family != known[1].link.family:
            return by_reply
        latest = max(known, key=lambda found: found.link.snapshot.base.events, default=None)
        return latest or self._by_first_link()

    def pasted(self, paste: Paste) -> Pasted | None:
        """The recent session of which `paste` quotes most."""
        links = self._of_this_client("latest")[:_NEWEST_SESSIONS]
        sessions = filter(None, map(self._at, links))
        quotes = [(paste.quotes(found.session.history.messages[:]), found) for found in sessions]
        quotes.sort(key=lambda pair: (pair[0].is_long_run, len(pair[0].texts)), reverse=True)
        if not quotes or len(quotes[0][0].texts) < 2:
            return None
        (quoted, found), *others = quotes
        # Each rival must lack something of the paste, and have nothing of it that this one lacks.
        rivals = [
            q for q, other in others if q.is_long_run and other.link.family != found.link.family
        ]
        is_only = all(rival.texts < quoted.texts for rival in rivals)
        return Pasted(found, quoted.is_long_run and is_only)

    def _by_replies(self) -> Iterator[Found]:
        pending = self._evidence.clues_from_the_end()
        count = 1  # Nearly always, the newest reply is the one.
        while batch := [clue for clues in islice(pending, count) for clue in clues]:
            count = _LOOK_UPS_AT_ONCE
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
        if found.has_moved_on:
            session = self._index.fork(session, found.link, stored=False)
        changes = Run(self._index.host, session).changes(entries)
        if any(isinstance(change, Edit) and not change.marks_a_gap for change in changes):
            return False
        # Under ids such as `call_0`, another conversation's past looks like a summary or a pruning.
        is_rewritten = any(isinstance(change, Compact | Prune) for change in changes)
        shared = _shared(entries, changes)
        if is_rewritten:
            return any(entry.message.size >= _LONG_MESSAGE_CHARS for entry in shared)
        return _is_more_than_a_greeting(shared)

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
            position = summaries.find_summary(texts, link.summary) if link.summary else None
            found = None if position is None else self._at(link)
            if found and position is not None and self._is_its_summary(found, position):
                matches.append(found._replace(summary=position))
        # Where two conversations were given the same summary, nothing tells which this one is.
        is_one = len({found.link.family for found in matches}) == 1
        return matches[0] if is_one else None

    def _is_its_summary(self, found: Found, position: int) -> bool:
        """People pass answers on to other conversations, so more must agree for one of those."""
        link = found.link
        if not (link.summary and link.summary.is_answer):
            return True
        evidence = self._evidence
        same_client = link.owner == evidence.owner or (link.name and link.name == evidence.name)
        is_input = self._request.entries[position].role != "assistant"
        return bool(same_client) and is_input and found.is_newest

    def _by_first_link(self) -> Found | None:
        return self._at(find_first_link(self._index, self._request, self._evidence, self._target))

    def _at(self, link: Link | None) -> Found | None:
        session = self._index.find(link.snapshot) if link and not link.ambiguous else None
        return Found(session, link) if session and link else None

    def _of_this_client(self, group: str) -> list[Link]:
        """Under the same API key, and under no other name."""
        name = self._evidence.name
        links = self._index.newest(self._evidence.group_key(group), _NEWEST_LINKS)
        return [link for link in links if None in (name, link.name) or link.name == name]


def _shared(entries: Sequence[Entry], changes: Sequence[Change]) -> list[Entry]:
    """Those that the session has too, other than the system prompt."""
    new = {position for change in changes for position in change.new}
    kept = (entry for position, entry in enumerate(entries) if position not in new)
    return [entry for entry in kept if entry.role not in PROMPT_ROLES]


def _is_more_than_a_greeting(shared: Sequence[Entry]) -> bool:
    """Any client may put a greeting into its history by itself."""
    replies = [entry for entry in shared if entry.role == "assistant"]
    only = replies[0].message if len(replies) == 1 else None
    return len(replies) > 1 or bool(only and (only.tool_calls or only.size >= _GREETING_CHARS))
