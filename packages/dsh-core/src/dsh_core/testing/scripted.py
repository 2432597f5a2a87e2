"""A real host and session, with a model that says what the test tells it to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsh_core.engine import Again, ClientCalls, Done, Failed, Frontend, Host, Run
from dsh_core.model.chunks import Chunk, FinishKind, TextDelta
from dsh_core.model.events import Activity, TurnEndReason
from dsh_core.model.messages import Block, Message
from dsh_core.model.requests import Reply, Request, Route, ToolSchema
from dsh_core.model.text import join_text
from dsh_core.testing.streams import Cut, assert_well_formed, reply_chunks


@dataclass(frozen=True)
class Streamed:
    """One step: what the model was sent, and what became of its reply."""

    request: Request
    chunks: list[Chunk]
    reply: Reply
    outcome: Again | ClientCalls | Done | Failed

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
        self._notices: list[Message] = []
        self._open()

    def restart(self) -> None:
        """Carry on from the store, as a new process would."""
        self.host.close()
        self._open()

    def user(self, text: str) -> None:
        """Add a message from the person."""
        self.run.add(Message.of("user", text))

    def request(self) -> Request:
        """Begin a step. `step` does this, and then answers."""
        return self.run.step(self.route, self.tools).request

    def step(
        self, *blocks: Block | str, finish: FinishKind | None = None, cut: Cut = 4
    ) -> Streamed:
        """Run one step in which the model replies with `blocks`.

        As in any frontend, plugins' tools run by themselves, and a turn that is over ends.
        """
        step = self.run.step(self.route, self.tools)
        prefix = f"call_{self.session.history.next_seq}_"
        sent = reply_chunks(*blocks, finish=finish, cut=cut, call_prefix=prefix)
        chunks = [shown for chunk in sent for shown in step.feed(chunk)]
        outcome = step.finish()
        chunks += [*outcome.chunks, outcome.finish]
        assert_well_formed(chunks)
        assert step.reply is not None
        self._notices += outcome.notices if isinstance(outcome, Done) else ()
        return Streamed(step.request, chunks, step.reply, outcome)

    def results(self, *texts: str) -> None:
        """Answer the calls that wait for the client, in order."""
        for call, text in zip(self.run.calls, texts, strict=True):
            self.run.add_result(call, text)

    def compact(self, summary: str, keep: int = 0) -> None:
        """Replace all but the system prompt and the last `keep` messages with `summary`."""
        self.run.compact(summary, keep=keep)

    def end_turn(self, reason: TurnEndReason = "completed") -> list[str]:
        """End the turn if it has not ended. Returns the notices since the last time."""
        notices = [*self._notices, *self.run.end(reason)]
        self._notices = []
        return [notice.text for notice in notices]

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
        self.run = Run(self.host, self.session)
        self.conversation = self.run.conversation
