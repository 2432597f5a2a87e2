"""One conversation, as a frontend drives it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from dsh_core.engine import pasting
from dsh_core.engine.changes import Change, Edit, diff, diff_entries
from dsh_core.engine.entries import Entry, entry_of
from dsh_core.engine.layout import Layout
from dsh_core.engine.mirroring import ChangeWriter
from dsh_core.engine.options import StepOptions
from dsh_core.engine.outcomes import TurnStoppedError
from dsh_core.engine.planner import Asked
from dsh_core.engine.policies import MAX_ROUNDS
from dsh_core.engine.response import Response, result_message
from dsh_core.engine.rewinding import last_shared_turn_end, note_turn_end
from dsh_core.engine.step import Step
from dsh_core.formats.dsh_chunks import usage_to_json
from dsh_core.model.errors import InputError
from dsh_core.model.events import TurnEndReason
from dsh_core.model.history import History
from dsh_core.model.messages import PROMPT_ROLES, Message, ToolCall
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.requests import Route, ToolSchema
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.tools import ToolResult
from dsh_core.runtime.sessions.conversation import Conversation
from dsh_core.runtime.sessions.session import Session

INTERRUPTED = "The turn was interrupted before this call had a result."


class Run:
    """One conversation, as a frontend drives it.

    Give it the history, by `add` or by `sync`, and begin a `step` for each request. Without a
    `session`, such as one from `host.session(…)`, it begins a new one. Use it from one thread at a
    time. `run.session` is the session now, which `sync` may have replaced with a fork.
    """

    def __init__(self, host: Host, session: Session | None = None) -> None:
        self.host = host
        self._refreshed_for: Route | None = None
        self._use(session or host.session())

    @property
    def history(self) -> History:
        """What the plugins see."""
        return self.session.history

    @property
    def known(self) -> Sequence[Entry]:
        """The client's history as far as the session knows it: roles, keys and call ids."""
        return Layout(self.session).entries

    @property
    def calls(self) -> list[ToolCall]:
        """The calls of the newest reply that have no result yet."""
        messages = self.history.messages
        step = messages[self.step_start(len(messages) - 1) :]
        answers = Counter(message.tool_call_id for message in step[1:])
        calls = []
        for call in step[0].tool_calls if step else ():
            answers[call.id] -= 1  # One result each, since some servers repeat an id.
            if answers[call.id] < 0:
                calls.append(call)
        return calls

    @property
    def needs_step(self) -> bool:
        """The model has input to answer, or a plugin wants it to go on."""
        if not self.history.in_turn or not self.history.messages:
            return False
        last = self.history.messages[-1]
        return last.role != "assistant" or bool(last.tool_calls) or self.session.inbox.wants_step

    def add(
        self, message: Message, *, past: bool = False, usage: TokenUsage | None = None
    ) -> Message:
        """Append a message, in a loop that leaves the history to us. Returns it with its id.

        Hooks do not hear of a `past` one. A reply's `usage` goes into the bill.
        """
        self._begin_response(None)
        data = {"usage": usage_to_json(usage)} if usage else None
        return self.conversation.add(message, past=past, data=data)

    def add_result(self, call: ToolCall, text: str, *, is_error: bool = False) -> None:
        """Answer one of `calls`."""
        self.add(result_message(call, text, is_error))

    def interrupt_calls(self) -> None:
        """Give each of `calls` an error result, since providers refuse a call that has none."""
        for call in self.calls:
            self.add_result(call, INTERRUPTED, is_error=True)

    def compact(self, summary: str, *, keep: int = 0) -> None:
        """Put `summary` in place of all but the system prompt and the last `keep` messages."""
        if not summary or not summary.strip():
            raise InputError("a compaction needs a summary, and this one is empty")
        messages = self.history.messages
        start = next((at for at, m in enumerate(messages) if m.role not in PROMPT_ROLES), 0)
        keep = max(keep, 1 if self.calls else 0)
        self.conversation.compact(summary, start, self.step_start(max(len(messages) - keep, 0)))
        self._begin_response(None)

    def sync(
        self,
        history: Sequence[Message | Entry],
        *,
        summary: int | None = None,
        may_fork: bool = True,
        quiet: bool = False,
    ) -> list[Change]:
        """Catch up with a client that sends its whole history each time. Returns what changed.

        If the history goes on from an earlier point, `session` becomes a fork from there; without
        `may_fork`, the later messages are dropped instead. `summary` is as for `diff`.
        With `quiet`, hooks hear of nothing.
        """
        sent = [entry if type(entry) is Entry else entry_of(entry) for entry in history]
        layout = self._layout()
        changes = diff_entries(layout.entries, sent, summary)
        if may_fork and any(isinstance(change, Edit) and change.rewinds for change in changes):
            self._use(self.branch(sent).session)
            layout = self._layout()
            changes = diff_entries(layout.entries, sent)
        writer = ChangeWriter(self.conversation, layout, sent, quiet)
        for change in changes:
            writer.write(change)
        # A client that keeps everything also syncs between the tries of one request.
        if changes or not self._response.retrying:
            self._begin_response(sent)
        return changes

    def changes(self, history: Sequence[Message | Entry]) -> list[Change]:
        """What `sync` would find. It changes nothing."""
        return diff(Layout(self.session).entries, history)

    def sync_pasted(self, history: Sequence[Message | Entry]) -> None:
        """`sync`, for a request that has the session's messages pasted into its own.

        Use it on a fork that is not stored.
        """
        quoted = tuple(self.history.messages)
        self.sync(history, may_fork=False, quiet=True)
        self._response.planner.quoted = quoted

    def redacted(self, history: Sequence[Entry], source: Session | None) -> list[Entry]:
        """`history`, which quotes tool results, without what `tool_result` takes out of them.

        `source` is the session that they are from, if that is known.
        """
        return pasting.without_removed_text(self.session, history, source)

    def withdraw_input(self) -> None:
        """Forget the user's messages since the last reply, so that `sync` brings them anew."""
        layout = Layout(self.session)
        newest = takewhile(
            lambda at: layout.messages[at].role != "assistant", reversed(layout.positions)
        )
        seqs = [layout.seqs[at] for at in newest if layout.messages[at].role == "user"]
        self.conversation.drop(seqs, withdrawn=True)

    def branch(self, history: Sequence[Message | Entry]) -> "Run":
        """A run on a fork, from the last turn's end that `history` holds, or on a new session."""
        session = self.session
        shared = last_shared_turn_end(session, [entry_of(entry) for entry in history])
        if shared is None:
            header = session.info.header
            fresh = self.host.session(
                cwd=header.cwd, frontend=session.frontend, stored=session.is_stored
            )
            return Run(self.host, fresh)
        key, snapshot = shared
        fork = self.host.fork(snapshot, frontend=session.frontend, origin=session)
        note_turn_end(fork, key)
        return Run(self.host, fork)

    def refresh(self, route: Route) -> None:
        """Read the settings for the next `step` now, so that `sync` goes by them too."""
        self.session.refresh(route)
        self._refreshed_for = route

    def step(self, route: Route, tools: Sequence[ToolSchema] = (), **options: Any) -> Step:
        """Begin a step: add the plugins' tools and messages, and let them edit the request.

        `options` are those of `StepOptions`. Raises `TurnStoppedError` if a plugin says so.
        """
        asked = Asked(route, tuple(tools), StepOptions(**options))
        response = self._response
        underway = (response.retrying or asked.options.resumes) and self.history.in_step
        response.retrying = False
        if self._refreshed_for != route:
            self.session.refresh(route)
        self._refreshed_for = None
        response.planner.prepare(asked)
        self._raise_if_stopped()
        if asked.options.purpose == "step" and not underway:
            self.conversation.begin_step(route, offers_tools=bool(tools))
        elif asked.options.purpose != "step" and response.has_client:
            self.session.check_side_request(route, offers_tools=bool(tools))
        self._raise_if_stopped()
        last_round = response.has_client and len(response.shown.rounds) + 1 >= MAX_ROUNDS
        step = Step(response, asked, response.planner.plan(asked, last_round))
        self._raise_if_stopped()
        return step

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
        """Run a plugin's tool, for a client that keeps everything."""
        return self.session.call_tool(name, arguments)

    def end(self, reason: TurnEndReason | None = None) -> list[Message]:
        """End a turn that no `Done` has ended. Returns notices for the person."""
        response = self._response
        reason = reason or ("aborted" if self.needs_step else "completed")
        if not response.has_client:
            self.interrupt_calls()
        notices = response.end_turn(reason)
        # A client with a history of its own would not send them back.
        response.add_notices([] if response.has_client else notices)
        self.session.autosave()
        return notices

    def step_start(self, position: int) -> int:
        """A position in the history, moved back so that no result is parted from its call."""
        messages = self.history.messages
        while 0 < position < len(messages) and messages[position].role == "tool":
            position -= 1
        return position

    def _use(self, session: Session) -> None:
        self.session = session
        self.conversation = Conversation(session)
        self._refreshed_for = None
        self._begin_response(None)

    def _begin_response(self, sent: Sequence[Entry] | None) -> None:
        self._response = Response(self.host, self.session, sent)

    def _layout(self) -> Layout:
        """First drops the hidden rounds of a response that never reached the client."""
        layout = Layout(self.session)
        for position in range(layout.end_of(len(layout.entries)), len(layout.messages)):
            if layout.messages[position].role == "assistant":
                self.conversation.drop(layout.seqs[position:], withdrawn=True)
                return Layout(self.session)
        return layout

    def _raise_if_stopped(self) -> None:
        if stop := self.session.inbox.stop:
            notices = self.end("error" if stop.failed else "completed")
            text = "\n\n".join(notice.text for notice in notices) or stop.text
            raise TurnStoppedError(text, stop.plugin, stop.failed)
