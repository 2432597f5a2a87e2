"""Leaves in the session index what a later request will need to find its session."""

from msgspec.structs import replace

from dsh_core.engine import Session
from dsh_core.frontends.gateway.evidence import Evidence
from dsh_core.frontends.gateway.session_index import LINK_FORMAT, Link, SessionIndex
from dsh_core.frontends.gateway.summaries import summary_in
from dsh_core.model.messages import Message


class Filing:
    """The links of one request. They are known at once, and stored by `save`."""

    def __init__(self, index: SessionIndex, evidence: Evidence) -> None:
        self.partial = False
        """The session has seen messages that the client no longer sends."""
        self._index = index
        self._evidence = evidence
        self._links: dict[bytes, Link] = {}

    def reply(self, session: Session, reply: Message, key: str) -> None:
        """`key` is that of the reply as the client will send it back."""
        link = self.link_to(session)
        filed = self._index.file(self._evidence.clues_for_new(reply, key), link)
        if all(other.ambiguous for other in filed.values()):  # This provider repeats its ids.
            filed |= self._index.file(self._evidence.text_clues_for_new(key), link)
        self._links |= filed
        self._remember(self._evidence.group_key("latest", session.id), link)

    def unanswered(self, session: Session) -> None:
        self._remember(self._evidence.whole_request, self.link_to(session))

    def summary(self, link: Link, reply: Message, is_answer: bool) -> None:
        """`link` is the point that `reply` sums up."""
        if summary := summary_in(reply, is_answer):
            link = replace(link, summary=summary, name=self._evidence.name, shared=False)
            self._remember(
                self._evidence.group_key("summaries", link.session + summary.digest), link
            )

    def link_to(self, session: Session) -> Link:
        family = session.info.family or session.id
        evidence = self._evidence
        return Link(
            LINK_FORMAT, session.snapshot(), family, evidence.owner, evidence.name, self.partial
        )

    def save(self, session: Session) -> None:
        self._index.save(session, self._links)

    def save_links(self, session: Session) -> None:
        """For a session that another request may be using."""
        self._index.save_links(session, self._links)

    def _remember(self, key: bytes, link: Link) -> None:
        self._links |= self._index.remember({key: link})
