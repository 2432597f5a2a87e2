"""The session's side of one client request. Everything here may block, so it runs in a thread."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import (
    Append,
    Change,
    ClientCalls,
    Done,
    Edit,
    Outcome,
    Run,
    Session,
    Step,
    canonical,
    digest,
)
from dsh_core.frontends.gateway import summaries
from dsh_core.frontends.gateway.evidence import (
    CLAUDE_CODE_SESSION_HEADER,
    DSH_SESSION_HEADER,
    Evidence,
    tokens_of,
)
from dsh_core.frontends.gateway.finder import Finder, Found
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.frontends.gateway.session_index import LINK_FORMAT, Link, SessionIndex
from dsh_core.model.events import Activity
from dsh_core.model.messages import Message
from dsh_core.model.requests import Purpose, Route

_FEWEST_PASTED_CHARS = 20_000
"""A shorter request is compared with recent sessions only if it says that it wants a summary."""


class Visit:
    """`open` it, take each `step` to its `finish`, and `close` it."""

    run: Run

    def __init__(
        self, index: SessionIndex, request: ClientRequest, provider: str, target: str
    ) -> None:
        self.activities: list[Activity] = []
        self.purpose: Purpose = "step"
        self.session_id: str | None = None
        """Of the session that the request belongs to, if it belongs to one."""
        self._index = index
        self._request = request
        self._route = Route(provider, request.model)
        self._evidence = Evidence(request, target.partition("?")[2], index.salt)
        self._finder = Finder(index, request, self._evidence, target)
        self._found: Found | None = None
        self._partial = False
        self._resumes = request.is_paused
        self._answered = False
        self._is_recognised = False
        self._is_worth_storing = False
        self._opening_activities: int | None = None
        """How many came before the first reply. They recur whenever a history is taken in anew."""
        self._links: dict[bytes, Link] = {}
        self._borrowed: Session | None = None
        self._stop_listening: Callable[[], None] = lambda: None

    @property
    def is_open(self) -> bool:
        return self._borrowed is not None

    def open(self) -> None:
        """Bring a session up to the client's history. A side request gets a copy of one."""
        request = self._request
        pasted = self._pasted_from()
        if pasted or (summaries.may_hold_pasted_history(request) and self._says_it_is_pasted()):
            self.purpose = "compaction"
            self._open_copy(pasted).sync_pasted(request.entries)
            return
        self.purpose = self._purpose()
        found = self._finder.conversation()
        if self.purpose == "step":
            self._open_session(found)
            return
        if found and self.purpose == "compaction":
            found = self._with_newest_results(found)
        summary = found.summary if found else None
        self._open_copy(found).sync(request.entries, summary=summary, may_fork=False, quiet=True)

    def step(self) -> Step:
        request = self._request
        resumes = self._resumes
        self._resumes = False
        is_ours = self._found is not None
        step = self.run.step(
            self._route,
            request.tools,
            allowed_tools=request.allowed_tools,
            wants_json=request.wants_json,
            signs_reasoning=request.signs_reasoning,
            cache_seconds=request.cache_seconds,
            thinks=request.thinks,
            streamed=request.streams,
            purpose=self.purpose,
            resumes=resumes,
            offers_plugin_tools=self.purpose == "step" or (is_ours and not self._is_prefilled()),
            leaves_signed_alone=not self._recovers_by_itself(),
            fits_window=self._must_fit(),
            made_call_fields=request.made_call_fields,
            setup=(self._evidence.account, self._strictness()),
        )
        if self._opening_activities is None:
            self._opening_activities = len(self.activities)
        return step

    def finish(self, step: Step, for_history: Callable[[Message], Message]) -> Outcome:
        """The reply is stored before this returns, so the client's next request will find it."""
        outcome = step.finish(for_history)
        if isinstance(outcome, ClientCalls | Done):
            blocks = tuple(block for blocks in step.shown_rounds for block in blocks)
            reply = for_history(Message(blocks, role="assistant"))
            if self.purpose == "step":
                self._file_reply(reply, step.reply_key)
            if not reply.tool_calls:
                self._file_summary(reply)
            self.close()
        return outcome

    def close(self) -> None:
        """Store what has happened, and give the session back."""
        self._stop_listening()
        self._stop_listening = lambda: None
        session = self._borrowed
        self._borrowed = None
        if session is None:
            return
        if not self._answered:
            self._links |= self._index.remember({self._evidence.whole_request: self._link(session)})
        # Some clients give no evidence, ever, and each request would store the history anew.
        did_something = any(not a.is_request for a in self.activities[self._opening_activities :])
        if not (self._is_recognised or self._is_worth_storing or did_something):
            session.discard()
        elif not session.is_stored:
            session.store()
        self._index.save(session, self._links)
        self._index.release(session)

    def _purpose(self) -> Purpose:
        request = self._request
        if request.counts_tokens or self._is_prefilled():
            return "side"
        if summaries.asks_for_summary(request):
            return "compaction"
        inputs = len(request.entries) - request.prompt_length
        asks_for_title = DSH_SESSION_HEADER in request.headers and not request.tools and inputs == 1
        return "side" if asks_for_title else "step"

    def _pasted_from(self) -> Found | None:
        request = self._request
        if not summaries.may_hold_pasted_history(request) or request.counts_tokens:
            return None
        size = sum(len(entry.message.text) for entry in request.entries)
        is_likely = size >= _FEWEST_PASTED_CHARS or summaries.mentions_summary(request)
        return self._finder.quoted() if is_likely or self._says_it_is_pasted() else None

    def _says_it_is_pasted(self) -> bool:
        return summaries.says_it_is_pasted(self._request)

    def _open_session(self, found: Found | None) -> None:
        entries = self._request.entries
        summary = found.summary if found else None
        if found and self._borrow_if_unchanged(found):
            session = found.session
            if session.history.next_seq > found.link.snapshot.base.events:
                summary = None  # A request that failed has brought the compaction already.
        else:
            session = self._index.fork(found.session, found.link) if found else self._index.begin()
            self._index.borrow(session)
            self._borrowed = session
        self._use(session, found)
        # A summary alone may lead back to the same old point with every request.
        self._is_recognised = bool(found and (found.summary is None or session is found.session))
        if self._evidence.replies and not self._is_recognised:
            session.discard()  # A plugin would save it before `close` can decide.
        self.session_id = session.id
        session.refresh(self._route)
        changes = self.run.sync(entries, summary=summary, may_fork=False)
        self._resumes = self._resumes or not changes
        lost_something = not all(isinstance(change, Append) for change in changes)
        self._partial = bool(found and found.link.partial) or lost_something

    def _borrow_if_unchanged(self, found: Found) -> bool:
        """Take the session itself, unless it has seen something since that this request lacks."""
        session = found.session
        if not self._index.borrow(session):
            return False
        moved_on = session.history.next_seq > found.link.snapshot.base.events
        run = Run(self._index.host, session)
        if not found.is_newest or (
            moved_on and any(map(_rewinds, run.changes(self._request.entries)))
        ):
            self._index.release(session)
            return False
        self._borrowed = session
        return True

    def _with_newest_results(self, found: Found) -> Found:
        """What came in since the last step is about to be summarized, and must stay searchable."""
        entries = list(self._request.entries)
        while entries and entries[-1].role == "user":
            entries.pop()
        session = found.session
        if not self._index.borrow(session):
            return found
        try:
            run = Run(self._index.host, session)
            # The summarizer may have a system prompt of its own.
            prompt = self._request.prompt_length
            changes = [
                c
                for c in run.changes(entries)
                if _rewinds(c) or c.new.stop > prompt or c.old.start > prompt
            ]
            if not (found.is_newest and changes and all(isinstance(c, Append) for c in changes)):
                return found
            run.sync(entries, may_fork=False)
            self._index.save(session, {})
            return found._replace(link=replace(found.link, snapshot=session.snapshot()))
        finally:
            self._index.release(session)

    def _open_copy(self, found: Found | None) -> Run:
        index = self._index
        self._use(
            index.fork(found.session, found.link, False) if found else index.begin(False), found
        )
        self.session_id = found.session.id if found else None
        self.run.session.refresh(self._route)
        return self.run

    def _use(self, session: Session, found: Found | None) -> None:
        self._found = found
        self.run = Run(self._index.host, session)
        self._stop_listening = session.listen(self.activities.append)

    def _file_reply(self, reply: Message, key: str) -> None:
        session = self.run.session
        link = self._link(session)
        filed = self._index.file(self._evidence.clues_for_new(reply, key), link)
        if all(other.ambiguous for other in filed.values()):  # This provider repeats its ids.
            filed |= self._index.file(self._evidence.text_clues_for_new(key), link)
        latest = {self._finder.key_among("latest", session.id): link}
        self._links |= filed | self._index.remember(latest)
        self._answered = True
        self._is_worth_storing = bool(tokens_of(reply)) or not self._evidence.replies

    def _file_summary(self, reply: Message) -> None:
        is_step = self.purpose == "step"
        if self.purpose == "side" or (is_step and not summaries.mentions_summary(self._request)):
            return
        quotation = summaries.quotation_of(reply)
        if quotation is None or not (is_step or self._found):
            return
        found = Found(self.run.session, self._link(self.run.session)) if is_step else self._found
        assert found
        link = replace(found.link, summary=quotation, name=self._evidence.name, shared=False)
        key = self._finder.key_among("summaries", f"{link.session}{quotation.digest}")
        self._links |= self._index.remember({key: link})
        if not is_step:
            self._index.save_links(found.session, self._links)

    def _link(self, session: Session) -> Link:
        return Link(
            LINK_FORMAT,
            session.snapshot(),
            session.info.family or session.id,
            self._evidence.owner.hex()[:16],
            self._evidence.name,
            self._partial,
        )

    def _must_fit(self) -> bool:
        """Anyone else who asks for the summary of a long text must hear that it is too long."""
        if self.purpose != "compaction":
            return False
        return self._found is not None or summaries.is_an_agents_compaction(self._request)

    def _is_prefilled(self) -> bool:
        return self._request.entries[-1].role == "assistant" and not self._request.is_paused

    def _recovers_by_itself(self) -> bool:
        """Claude Code drops its thinking when that is refused, so it is never tied to us."""
        headers = self._request.headers
        is_cli = headers.get("user-agent", "").startswith("claude-cli/")
        return is_cli or CLAUDE_CODE_SESSION_HEADER in headers

    def _strictness(self) -> str:
        tools: list[Any] = self._request.body.get("tools") or []
        return digest(canonical([tool.get("function", tool).get("strict") for tool in tools]))


def _rewinds(change: Change) -> bool:
    return isinstance(change, Edit) and change.rewinds
