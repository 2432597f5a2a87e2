"""What every kind of recording shares while it plays: the session, its clock and the tally."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from dsh_core.formats.dsh_messages import replay_state_for
from dsh_core.model.chunks import BlockEnd, BlockStart, Chunk, Finish
from dsh_core.model.events import Activity, Header
from dsh_core.model.messages import Message
from dsh_core.model.requests import Request, ToolSchema
from dsh_core.runtime.sessions.session import Session


@dataclass
class Counts:
    """Of the recording, whatever the plugins did."""

    turns: int = 0
    steps: int = 0
    tool_calls: int = 0
    compactions: int = 0


@dataclass
class Clock:
    """The recorded time, in seconds."""

    now: float

    def __call__(self) -> float:
        return self.now


class Playback:
    def __init__(
        self, session: Session, clock: Clock, on_request: Callable[[Request], None]
    ) -> None:
        self.session = session
        self.clock = clock
        self.on_request = on_request
        self.counts = Counts()
        self.activities: list[Activity] = []
        self.notes: list[str] = []
        """What was wrong with the recording."""
        session.listen(self.activities.append)

    def tools(self, recorded: Sequence[ToolSchema]) -> tuple[ToolSchema, ...]:
        """The recorded tools, and those that the plugins would add."""
        own = {tool.name: tool for tool in self.session.tools()}
        return (*(tool for tool in recorded if tool.name not in own), *own.values())

    def stream(self, request: Request, chunks: Iterable[Chunk]) -> None:
        pipeline = self.session.pipeline(request)
        feed = pipeline.feed
        for chunk in chunks:
            feed(chunk)
        pipeline.close()

    def model_stopped(self) -> None:
        """Report a plugin's wish for another step here, since the recording never takes it."""
        if self.session.inbox.wants_step:
            self.session.inbox.take_messages()


class Recording(Protocol):
    header: Header
    digest: bytes
    """Of the content."""
    started: float

    def play(self, playback: Playback) -> Iterator[float]:
        """Yields the share that is done, about once a step."""


def whole_reply(message: Message) -> Iterator[Chunk]:
    """The stream of a reply that was recorded without one."""
    for index, block in enumerate(message.content):
        yield BlockStart(index, block.type)
        yield BlockEnd(index, block)
    kind = "tool-calls" if message.tool_calls else "stop"
    yield Finish(kind, None, replay_state_for(None, message.content))
