"""What every kind of recording shares while it plays: the session, its clock and the tally."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from dsh_core.api.words import Words
from dsh_core.engine import Run
from dsh_core.formats.dsh_messages import replay_state_for
from dsh_core.frontends.replay.read_backs import ReadBacks
from dsh_core.model.chunks import BlockEnd, BlockStart, Chunk, Finish, FinishKind
from dsh_core.model.events import Activity, Header
from dsh_core.model.messages import Message
from dsh_core.model.requests import Request

_TORN_LINE = Words(
    "The last line of the log ({line}) is cut short. Everything before it was used.",
    "日志的最后一行（第 {line} 行）不完整，已使用它之前的全部内容。",
)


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
        self, run: Run, clock: Clock, on_request: Callable[[Request], None], copied: int = 0
    ) -> None:
        self.run = run
        self.copied = copied
        """So many of the first replies are another log's too, and only history here."""
        self.session = run.session
        self.clock = clock
        self.on_request = on_request
        self.counts = Counts()
        self.activities: list[Activity] = []
        self.notes: list[str] = []
        """Of a torn end."""
        self.unknown_rows: Counter[str] = Counter()
        """By kind."""
        self.read_backs = ReadBacks(self.session)
        self.session.request_sizes.recorded_plain = True
        self.session.listen(self.activities.append)

    def note_torn_line(self, line: int) -> None:
        self.notes.append(_TORN_LINE.say(self.session.settings.language, line=line))

    def model_stopped(self) -> None:
        """Report a plugin's wish for another step here, since the recording never takes it."""
        if self.session.inbox.wants_step:
            self.session.inbox.take_messages()


class Recording(Protocol):
    agent: str
    """Empty for a transcript that names none."""
    header: Header
    digest: bytes
    """Of the content."""
    started: float
    has_replies: bool
    is_dated: bool
    """Without times of its own, it ends when its file was written."""
    identities: Sequence[str]
    """Of its replies, in order, where forks of this agent's sessions copy them unmarked."""

    def play(self, playback: Playback) -> Iterator[float]:
        """Yields the share that is done, about once a step."""


def whole_reply(message: Message, finish: FinishKind | None = None) -> Iterator[Chunk]:
    """The stream of a reply that was recorded without one."""
    for index, block in enumerate(message.content):
        yield BlockStart(index, block.type)
        yield BlockEnd(index, block)
    kind: FinishKind = "tool-calls" if message.tool_calls else "stop"
    yield Finish(finish or kind, None, replay_state_for(None, message.content))
