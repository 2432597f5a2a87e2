"""One run of an agent, as one turn of a session. It may block, so call it in a thread."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from uuid import uuid4

from pydantic_ai.messages import CompactionPart, ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestContext

from dsh_core.engine import Entry, Host, Step, TurnStoppedError
from dsh_core.frontends.pydantic_ai.branches import close_run, open_run, session_named_in
from dsh_core.frontends.pydantic_ai.entries import Entries, entry_for, injected_part
from dsh_core.frontends.pydantic_ai.options import step_options
from dsh_core.frontends.pydantic_ai.outgoing import with_request
from dsh_core.frontends.pydantic_ai.tools import schema_of
from dsh_core.model.events import TurnEndReason
from dsh_core.model.messages import PLUGIN_SOURCE, Message, Text
from dsh_core.model.requests import Route

_NEWEST = 3
"""Messages that usually hold the end of the last request, and all that has come since."""


class Turn:
    """The session follows what is sent, so it also has what hooks changed for one request only."""

    def __init__(
        self,
        host: Host,
        cwd: str | PathLike[str] | None,
        conversation_id: str | None,
        history: Sequence[ModelMessage],
    ) -> None:
        self._entries = Entries()
        name = session_named_in(history) or conversation_id
        self.run = open_run(host, name, cwd, self._entries.read(history))
        self._sent: list[Entry] = []
        """The session's history."""
        self._injected: list[Entry] = []
        """In this step. Each attempt starts from a request that was made without them."""
        self._raised: list[Message] = []

    def begin_step(
        self, history: list[ModelMessage], context: ModelRequestContext, plugin_tools: set[str]
    ) -> tuple[Step, ModelRequestContext]:
        """Begin an attempt at a request. What plugins inject is added to `history`."""
        parameters = context.model_request_parameters
        sent = self._entries.read(context.messages, parameters.instruction_parts or ())
        if context.attempt == 1:
            self._injected = []
        keys = {entry.key for entry in sent}
        sent += [entry for entry in self._injected if entry.key not in keys]
        self._sync(sent)
        tools = [tool for tool in parameters.tool_defs.values() if tool.name not in plugin_tools]
        try:
            step = self.run.step(
                Route(context.model.system, context.model.model_name),
                [schema_of(tool) for tool in tools],
                offers_plugin_tools=bool(plugin_tools),
                **step_options(context),
            )
        finally:
            self._keep_injected(history, self.run.history.messages[len(sent) :])
        return step, with_request(context, sent, step)

    def catch_up(self, history: Sequence[ModelMessage]) -> None:
        """Add what has come since the last request: its reply, and any results."""
        if not self._sent:
            return
        entries = self._entries.read(history[-_NEWEST:])
        if all(entry.key != self._sent[-1].key for entry in entries):
            entries = self._entries.read(history)
        positions = {entry.key: at for at, entry in enumerate(entries)}
        shared = (positions[entry.key] for entry in reversed(self._sent) if entry.key in positions)
        news = entries[next(shared, -1) + 1 :]
        if any(isinstance(entry.source, CompactionPart) for entry in news):
            prompt = [entry for entry in self._sent if entry.role == "system"]
            self._sync([*prompt, *(entry for entry in entries if entry.role != "system")])
        elif news:
            self._sync([*self._sent, *_from_reply_on(news, self._sent)])

    def note_stop(self, stop: TurnStoppedError) -> None:
        """The person gets the reason as an exception, and the history gets it as a notice."""
        self.run.session.inbox.tell_stop()
        source = {"kind": PLUGIN_SOURCE + stop.plugin}
        self._raised.append(Message((Text(str(stop)),), role="user", id=uuid4().hex, source=source))

    def end(self, history: list[ModelMessage], reason: TurnEndReason) -> list[Message]:
        """Returns the notices. They join `history`, and reach the session with the next run."""
        try:
            self.catch_up(history)
            notices = self.run.end(reason)
            if not self.run.calls:  # Nothing may come between a call and its result.
                _add_notices(history, [*notices, *self._raised])
            return notices
        finally:
            close_run(self.run, history)

    def _sync(self, sent: list[Entry]) -> None:
        # The branch was chosen when the run began. A later change is a history processor's.
        end = len(self._sent)
        goes_on = 0 < end <= len(sent) and sent[end - 1].key == self._sent[-1].key
        self.run.sync(sent, summary=None if goes_on else self._summary_in(sent), may_fork=False)
        self._sent = sent[:]

    def _summary_in(self, sent: Sequence[Entry]) -> int | None:
        """Where the summary is, should the end of the session's history have given way to one."""
        known = {entry.key for entry in self.run.known}
        for at, entry in enumerate(sent):
            if entry.key in known or entry.role == "system":
                continue
            is_last = at == len(sent) - 1
            is_summary = entry.role == "user" and not is_last
            return at if is_summary or isinstance(entry.source, CompactionPart) else None
        return None

    def _keep_injected(self, history: list[ModelMessage], messages: Sequence[Message]) -> None:
        parts = [injected_part(message) for message in messages]
        entries = list(filter(None, map(entry_for, parts)))
        self._injected += entries
        self._sent += entries
        if parts and isinstance(history[-1], ModelRequest):
            history[-1] = replace(history[-1], parts=[*history[-1].parts, *parts])


def _from_reply_on(news: list[Entry], sent: list[Entry]) -> list[Entry]:
    """Input that was new in a request, and yet is not in `sent`, was changed for that request."""
    if sent[-1].role == "assistant":
        return news
    replies = (at for at, entry in enumerate(news) if isinstance(entry.source, ModelResponse))
    return news[max(replies, default=len(news)) :]


def _add_notices(history: list[ModelMessage], notices: Sequence[Message]) -> None:
    if history and notices:
        last = history[-1]
        parts = [injected_part(notice) for notice in notices]
        request = ModelRequest(parts, run_id=last.run_id, conversation_id=last.conversation_id)
        history.append(request)
