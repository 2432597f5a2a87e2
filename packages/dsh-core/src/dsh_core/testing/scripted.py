"""A real host and session, with a model that says what the test tells it to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsh_core.model.chunks import Chunk, TextDelta
from dsh_core.model.events import Activity
from dsh_core.model.messages import Block, Message
from dsh_core.model.requests import Reply, Request, Route, ToolSchema
from dsh_core.model.text import join_text
from dsh_core.runtime.host import Host
from dsh_core.runtime.sessions.conversation import Conversation
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.testing.streams import Cut, assert_well_formed, reply_chunks


@dataclass(frozen=True)
class Streamed:
    """One step: what the model was sent, and what became of its reply."""

    request: Request
    chunks: list[Chunk]
    reply: Reply

    @property
    def shown(self) -> str:
        """The text deltas, as a person would have seen them."""
        return join_text(chunk.text for chunk in self.chunks if isinstance(chunk, TextDelta))


class ScriptedSession:
    """Keeps its home and workspace in `folder`; without one, nothing is stored.

    Set `now`, `route` or `tools` between steps to move the clock or change them.
    """

    def __init__(
        self,
        plugins: Mapping[str, object] | None,
        folder: Path | None = None,
        *,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        tools: Sequence[ToolSchema | str] = (),
        strict: bool = True,
    ) -> None:
        self.now = 1_800_000_000.0
        self.route = Route("test", "model")
        self.tools = [ToolSchema(tool) if isinstance(tool, str) else tool for tool in tools]
        self.activities: list[Activity] = []
        # An unstored session only reads its home, and this one does not exist.
        self.home = (folder or Path(__file__)) / "home"
        self.cwd = folder and folder / "project"
        if self.cwd:
            self.cwd.mkdir(parents=True, exist_ok=True)
        self._plugins, self._settings, self._strict = plugins, settings, strict
        self._open()

    def restart(self) -> None:
        """Carry on from the store, as a new process would."""
        self.host.close()
        self._open()

    def user(self, text: str) -> None:
        self.conversation.add(Message.of("user", text))

    def request(self) -> Request:
        """Begin a step. `step` does this, and then answers."""
        return self.conversation.request(self.route, [*self.tools, *self.session.tools()])

    def step(self, *blocks: Block | str, finish: str | None = None, cut: Cut = 4) -> Streamed:
        """Run one step in which the model replies with `blocks`."""
        request = self.request()
        pipeline = self.session.pipeline(request)
        prefix = f"call_{self.session.history.next_seq}_"
        sent = reply_chunks(*blocks, finish=finish, cut=cut, call_prefix=prefix)
        chunks = list(pipeline.stream(sent))
        assert_well_formed(chunks)
        assert pipeline.reply is not None
        if not pipeline.reply.finish.failed:
            self.conversation.add(pipeline.message())
        return Streamed(request, chunks, pipeline.reply)

    def results(self, *texts: str) -> None:
        """Answer the last reply's tool calls, in order."""
        reply = next(m for m in reversed(self.session.history.messages) if m.role == "assistant")
        for call, text in zip(reply.tool_calls, texts, strict=True):
            self.conversation.add(Message.of("tool", text, tool_call_id=call.id))

    def compact(self, summary: str, keep: int = 0) -> None:
        """Replace all but the last `keep` messages with `summary`."""
        self.conversation.compact(summary, 0, len(self.session.history.messages) - keep)

    def end_turn(self, reason: str = "completed") -> list[str]:
        """Returns the notices for the person."""
        return [notice.text for notice in self.conversation.end_turn(reason)]

    def tool(self, name: str, /, **arguments: Any) -> str:
        """What the model would get from a plugin's tool."""
        return self.session.call_tool(name, arguments).text

    def reported(self, kind: str) -> list[str]:
        """The texts of one kind of activity, such as `inject`, `repair` or `fault`."""
        return [activity.text for activity in self.activities if activity.kind == kind]

    def _open(self) -> None:
        self.host = Host(
            self._plugins, home=self.home, settings=self._settings, strict=self._strict
        )
        frontend = Frontend("test", clock=lambda: self.now)
        self.session = self.host.session(
            "test", cwd=self.cwd, frontend=frontend, stored=self.cwd is not None
        )
        self.session.settings.checked()
        self.session.listen(self.activities.append)
        self.conversation = Conversation(self.session)
