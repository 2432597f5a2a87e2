"""The session's side of one client request. Everything here may block, so it runs in a thread."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from dsh_core.api.words import Words
from dsh_core.engine import (
    Append,
    Change,
    ClientCalls,
    Done,
    Edit,
    Entry,
    Outcome,
    Run,
    Session,
    Step,
    TurnStoppedError,
)
from dsh_core.frontends.gateway.evidence import CLAUDE_CODE_SESSION_HEADER, Evidence, header_name
from dsh_core.frontends.gateway.filing import Filing
from dsh_core.frontends.gateway.finder import Finder, Found, Pasted
from dsh_core.frontends.gateway.intent import Intent
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.frontends.gateway.session_index import SessionIndex
from dsh_core.model.events import Activity
from dsh_core.model.messages import Message
from dsh_core.model.requests import Purpose, Route

_FEW_LABELS = 3
_NAME_CHARS = 100
_UNREACHABLE = Words("No reply came: {problem}", "没有收到回复：{problem}")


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
        self._intent = Intent(request)
        self._evidence = Evidence(request, target.partition("?")[2], index.salt)
        self._finder = Finder(index, request, self._evidence, target)
        self._filing = Filing(index, self._evidence)
        self._found: Found | None = None
        self._fits_window = False
        self._resumes = request.is_paused
        self._answered = False
        self._borrowed: Session | None = None
        self._stop_listening: Callable[[], None] = lambda: None

    @property
    def is_open(self) -> bool:
        return self._borrowed is not None

    def open(self) -> None:
        """Bring a session up to the client's history. A side request gets a copy of one."""
        intent = self._intent
        paste = None if self._finder.by_reply else intent.paste
        redacts = paste is not None and self._index.host.has_hook("tool_result")
        pasted = None
        if paste and (intent.may_summarize_paste or (redacts and paste.may_quote)):
            pasted = self._finder.pasted(paste)
        is_known = bool(pasted and pasted.is_certain and intent.may_summarize_paste)
        if paste and (is_known or intent.is_clients_compaction):
            self._open_pasted(pasted, is_known)
            return
        self.purpose = intent.purpose
        found = self._finder.conversation()
        if self.purpose == "step":
            self._open_session(found)
        else:
            self._open_copy(self._with_newest_results(found) if found else None)
        quotes = redacts and paste and (pasted or paste.labels >= _FEW_LABELS)
        self._sync(
            self.run.redacted(self._request.entries, _session_of(pasted)) if quotes else None
        )

    def step(self) -> Step:
        try:
            return self.run.step(self._route, self._request.tools, **self._options())
        except TurnStoppedError as stop:
            if stop.failed:  # Otherwise the client's retry would get past the plugin.
                self.run.withdraw_input()
            raise
        finally:
            self._resumes = False

    def finish(self, step: Step, for_history: Callable[[Message], Message]) -> Outcome:
        """The reply is stored before this returns, so the client's next request will find it."""
        outcome = step.finish(for_history)
        if isinstance(outcome, ClientCalls | Done):
            blocks = tuple(block for blocks in step.shown_rounds for block in blocks)
            self._file(for_history(Message(blocks, role="assistant")), step.reply_key)
            self.close()
        return outcome

    def note_unreachable(self, problem: str) -> None:
        """For a failure that never reached the step."""
        if self._borrowed:
            self._borrowed.report_failure(_UNREACHABLE.fill(problem=problem))

    def close(self) -> None:
        """Store what has happened, and give the session back."""
        self._stop_listening()
        self._stop_listening = lambda: None
        session = self._borrowed
        self._borrowed = None
        if session:
            if not self._answered:
                self._filing.unanswered(session)
            self._filing.save(session)
            self._index.release(session)

    def _options(self) -> dict[str, Any]:
        request = self._request
        is_known = self._found is not None and not self._intent.is_prefilled
        return {
            "allowed_tools": request.allowed_tools,
            "wants_json": request.wants_json,
            "signs_reasoning": request.signs_reasoning,
            "cache_seconds": request.cache_seconds,
            "max_tokens": request.max_tokens,
            "thinks": request.thinks,
            "streamed": request.streams,
            "purpose": self.purpose,
            "resumes": self._resumes,
            "offers_plugin_tools": self.purpose == "step" or is_known,
            "leaves_signed_alone": not _recovers_by_itself(request),
            "fits_window": self._fits_window,
            "made_call_fields": request.made_call_fields,
            "setup": (self._evidence.account, request.strict_tools),
        }

    def _open_pasted(self, pasted: Pasted | None, is_known: bool) -> None:
        self.purpose = "compaction"
        self._open_copy(pasted.found if pasted and is_known else None)
        self._fits_window = self._fits_window or self._intent.is_clients_compaction
        self.run.sync_pasted(self.run.redacted(self._request.entries, _session_of(pasted)))

    def _open_session(self, found: Found | None) -> None:
        index = self._index
        if found and self._borrow_unless_it_has_more(found):
            session = found.session
            if found.has_moved_on:  # A request that failed has brought any compaction already.
                found = found._replace(summary=None)
        else:
            session = index.fork(found.session, found.link) if found else index.begin()
            index.borrow(session)
        self._borrowed = session
        self._use(session, found)
        self.session_id = session.id
        headers = self._request.headers
        agent = index.agent or headers.get("user-agent", "").partition("/")[0].partition(" ")[0]
        session.describe(agent=agent[:_NAME_CHARS], name=header_name(headers)[:_NAME_CHARS])
        is_lost = self._evidence.replies and (found is None or found.summary is not None)
        if is_lost and not (found and session is found.session):
            if index.lost_clients.was_lost_before(self._evidence.newest_inputs):
                size = sum(entry.message.size for entry in self._request.entries)
                index.lost_clients.discard(session, size)
        elif found and not session.is_stored:
            index.lost_clients.store(session)

    def _open_copy(self, found: Found | None) -> None:
        index = self._index
        copy = index.fork(found.session, found.link, stored=False) if found else index.begin(False)
        self._use(copy, found)
        self.session_id = found.session.id if found else None
        # Only where plugins have shortened the history is it through us that it no longer fits.
        self._fits_window = self.purpose == "compaction" and (
            bool(copy.history.shortened) or self._intent.is_clients_compaction
        )

    def _use(self, session: Session, found: Found | None) -> None:
        self._found = found
        self.run = Run(self._index.host, session)
        self._stop_listening = session.listen(self.activities.append)
        self.run.refresh(self._route)

    def _sync(self, entries: Sequence[Entry] | None) -> None:
        found = self._found
        changes = self.run.sync(
            entries or self._request.entries,
            summary=found.summary if found else None,
            may_fork=False,
            quiet=self.purpose != "step",
        )
        self._resumes = self._resumes or not changes
        has_lost_something = not all(isinstance(change, Append) for change in changes)
        self._filing.partial = bool(found and found.link.partial) or has_lost_something

    def _borrow_unless_it_has_more(self, found: Found) -> bool:
        """Take the session itself, unless it has seen something since that this request lacks."""
        session = found.session
        if not self._index.borrow(session):
            return False
        run = Run(self._index.host, session)
        changes = run.changes(self._request.entries) if found.has_moved_on else ()
        if found.is_newest and not any(map(_rewinds, changes)):
            return True
        self._index.release(session)
        return False

    def _with_newest_results(self, found: Found) -> Found:
        """What came in since the last step is about to be summarized, and must stay searchable."""
        session = found.session
        if self.purpose != "compaction" or not self._index.borrow(session):
            return found
        try:
            entries = list(self._request.entries)
            while entries[-1].role == "user" and entries[1:]:
                entries.pop()
            run = Run(self._index.host, session)
            changes = [c for c in run.changes(entries) if not self._is_of_the_system_prompt(c)]
            if found.is_newest and [type(change) for change in changes] == [Append]:
                run.sync(entries, may_fork=False)
                self._index.save(session, {})
                return found._replace(link=replace(found.link, snapshot=session.snapshot()))
            return found
        finally:
            self._index.release(session)

    def _is_of_the_system_prompt(self, change: Change) -> bool:
        """A summarizer may have one of its own."""
        is_first = change.old.start == 0 and change.new.stop <= self._request.prompt_length
        return isinstance(change, Edit) and is_first and not change.rewinds

    def _file(self, reply: Message, key: str) -> None:
        filing = self._filing
        session = self.run.session
        if self.purpose == "step":
            self._answered = True
            filing.reply(session, reply, key)
            if not reply.tool_calls and self._intent.mentions_summary:
                filing.summary(filing.link_to(session), reply, is_answer=True)
        elif self.purpose == "compaction" and self._found and not reply.tool_calls:
            filing.summary(self._found.link, reply, is_answer=False)
            filing.save_links(self._found.session)


def _rewinds(change: Change) -> bool:
    return isinstance(change, Edit) and change.rewinds


def _session_of(pasted: Pasted | None) -> Session | None:
    return pasted.found.session if pasted else None


def _recovers_by_itself(request: ClientRequest) -> bool:
    """Claude Code drops its thinking when that is refused, so it is never tied to us."""
    is_cli = request.headers.get("user-agent", "").startswith("claude-cli/")
    return is_cli or CLAUDE_CODE_SESSION_HEADER in request.headers
