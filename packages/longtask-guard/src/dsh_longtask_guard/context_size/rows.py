"""One message of a request: as it came, as it is sent, and what more could go."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dsh_core import Message
from dsh_longtask_guard.context_size.calls import CallFacts, is_command_field, is_path_field
from dsh_longtask_guard.context_size.instructions import is_instruction
from dsh_longtask_guard.context_size.measures import Weight
from dsh_longtask_guard.context_size.parts import Part
from dsh_longtask_guard.context_size.stub_text import likely_stub_size
from dsh_longtask_guard.context_size.trimming import Borrowed
from dsh_longtask_guard.settings import GuardSettings
from dsh_longtask_guard.texts import MARKER, READ_TOOL, REASONING_TOOL

_SHORTEST_COMMAND = 600
"""A shorter command says what was done, and has no bulk."""


class Movable(NamedTuple):
    """A part that a stub could take the place of."""

    position: int
    part: Part
    shown_chars: int

    @property
    def saving(self) -> int:
        return max(self.shown_chars - likely_stub_size(self.shown_chars), 0)


class Totals(NamedTuple):
    """Sums over a row and all the rows before it."""

    plain_chars: int = 0
    shown_chars: int = 0
    weight: Weight = Weight()
    movable: int = 0
    """How many parts an ordinary batch could move."""
    saving: int = 0
    """What moving them would save."""
    thinking_chars: int = 0


_NOTHING = Totals()


@dataclass(slots=True)
class Row:
    message: Message
    shown: Message
    step: int
    """How many replies there are up to and including this message."""
    calls: dict[str | None, CallFacts]
    """By id, the calls of the newest of those replies."""
    files: frozenset[str] = frozenset()
    """The files that a reply's calls name, or that the call of a result does."""
    parts: list[Part] = field(default_factory=list)
    movable: list[Movable] = field(default_factory=list)
    images: dict[str, int] = field(default_factory=dict)
    """By key, the bytes of each image that is still shown."""
    has_notes: bool = False
    """It was trimmed in a way that the model can see."""
    borrowed: tuple[Borrowed, ...] = ()
    totals: Totals = _NOTHING

    @property
    def answers(self) -> CallFacts | None:
        """For a result, its call."""
        return self.calls.get(self.message.tool_call_id) if self.message.role == "tool" else None

    @property
    def is_read_back(self) -> bool:
        return self.answers is not None and self.answers.tool in (READ_TOOL, REASONING_TOOL)

    @property
    def is_answer(self) -> bool:
        """It is a reply that ended a turn."""
        return self.message.role == "assistant" and not self.calls


def may_move(part: Part, settings: GuardSettings) -> bool:
    size = len(part.text)
    if size < settings.min_message_chars or size <= likely_stub_size(size):
        return False
    if part.text.startswith(MARKER) and "\n" not in part.text:
        return False
    if part.call is None and part.text.lstrip().startswith("<think"):
        return False  # Reasoning, which some providers want back inside the text.
    if part.field is not None and is_path_field(part.field):
        return False
    if part.field is not None and is_command_field(part.field) and size < _SHORTEST_COMMAND:
        return False
    return not is_instruction(part, settings.keep_tools)
