"""The session's side of one response: every round from the client's request to its reply."""

from collections.abc import Sequence

from dsh_core.api.effects import Show
from dsh_core.engine.entries import Entry
from dsh_core.engine.layout import Layout
from dsh_core.engine.planner import Planner
from dsh_core.engine.rewinding import note_turn_end
from dsh_core.engine.shown import Shown
from dsh_core.formats.dsh_chunks import usage_to_json
from dsh_core.model.events import ClientCopy, TurnEndReason
from dsh_core.model.messages import Message, Text, ToolCall
from dsh_core.model.model_info import TokenUsage
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.plugins.tools import ToolResult
from dsh_core.runtime.sessions.conversation import Conversation
from dsh_core.runtime.sessions.session import Session


class Response:
    """`sent` is the client's own history, if it keeps one."""

    def __init__(self, host: Host, session: Session, sent: Sequence[Entry] | None) -> None:
        self.session = session
        self.planner = Planner(host, session, sent)
        self.shown = Shown()
        self.has_client = sent is not None
        self.retrying = False
        """The next step is the one that was refused."""
        self._conversation = Conversation(session)

    def add_reply(self, reply: Message, usage: TokenUsage | None, copy: ClientCopy | None) -> None:
        data = {"usage": usage_to_json(usage)} if usage else {}
        self._conversation.add(reply, client=copy, data=data)

    def answer(self, call: ToolCall, denial: str | None = None) -> None:
        """Run a plugin's tool, or tell the model why its call was denied."""
        result = ToolResult(denial, True) if denial else self._run(call)
        self._conversation.add(result_message(call, result.text, result.is_error))

    def tell(self, text: str) -> None:
        """A notice of the host's own, for the end of the turn."""
        self.session.inbox.put(CORE, Show(text))

    def end_turn(self, reason: TurnEndReason) -> list[Message]:
        return self._conversation.end_turn(reason)

    def add_notices(self, notices: Sequence[Message], reply_key: str | None = None) -> None:
        """`reply_key` is that of the last reply, if the client got them as its end."""
        for notice in notices:
            self._conversation.add(
                notice, client=ClientCopy(reply_key, "notice") if reply_key else None
            )
        if self.has_client and (entries := Layout(self.session).entries):
            note_turn_end(self.session, entries[-1].key)

    def _run(self, call: ToolCall) -> ToolResult:
        return self.session.call_tool(call.name, call.arguments)


def result_message(call: ToolCall, text: str, is_error: bool = False) -> Message:
    return Message((Text(text),), role="tool", tool_call_id=call.id, is_error=is_error)
