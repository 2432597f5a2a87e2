"""What every kind of recording shares while it plays: the session, its clock and the tally."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from dsh_core.engine import Run
from dsh_core.formats.dsh_messages import replay_state_for
from dsh_core.frontends.replay.read_backs import ReadBacks
from dsh_core.model.chunks import BlockEnd, BlockStart, Chunk, Finish, FinishKind
from dsh_core.model.events import Activity, Header
from dsh_core.model.messages import Message
from dsh_core.model.requests import Request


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
    def __init__(self, run: Run, clock: Clock, on_request: Callable[[Request], None]) -> None:
        self.run = run
        self.session = run.session
        self.clock = clock
        self.on_request = on_request
        self.counts = Counts()
        self.activities: list[Activity] = []
        self.notes: list[str] = []
        """What was wrong with the recording."""
        self.read_backs = ReadBacks(self.session)
        self.session.request_sizes.recorded_plain = True
        self.session.listen(self.activities.append)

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
    kind: FinishKind = "tool-calls" if message.tool_calls else "stop"
    yield Finish(kind, None, replay_state_for(None, message.content))
