"""Stages: objects that edit one reply as it streams."""

import secrets
import string
from collections.abc import Sequence
from typing import Protocol, TypeAlias

from dsh_core.api.effects import Effect
from dsh_core.model.chunks import NEW, Chunk, ReasoningDelta, TextDelta, ToolCallDelta

Output: TypeAlias = Sequence[Chunk | Effect] | None
"""What a stage returns for one chunk: chunks and effects, or None to pass it on."""


class Stage(Protocol):
    """Edits one reply as it streams, and does no I/O.

    It sees deltas, `BlockStart`, `BlockEnd`, `Reclassify` and last `Finish`. Give a delta the index
    of the one it came from, also when you change its channel, or `NEW`. The host opens, numbers and
    closes the blocks, and rebuilds each `BlockEnd` from the deltas.

    For speed it may have `wakes_on`: the characters that matter to it in the rest of the text or
    reasoning block that it is passing on, as a frozenset, or None for all. The host may send on
    deltas that have none of them, and feed those later, joined. The stage must return None then.
    With `wakes_after` too, it misses at most that many characters.
    """

    @property
    def order(self) -> int:
        """Stages of all plugins run from low to high."""

    @property
    def held(self) -> int:
        """The `weight` of the newest input that is neither emitted nor dropped on purpose.

        If the stage fails, the host emits that much from its own copy, so nothing is lost.
        """

    def feed(self, chunk: Chunk) -> Output:
        """What to emit in place of `chunk`, or None to pass it on as it is.

        Keep the order of the input, and release everything by `Finish`.
        """


def weight(chunk: Chunk) -> int:
    """The unit of `Stage.held`: characters of text or reasoning, and 1 for any other chunk."""
    return len(chunk.text) if isinstance(chunk, (TextDelta, ReasoningDelta)) else 1


class Hold:
    """Chunks that a stage has put aside, with their weight."""

    def __init__(self) -> None:
        self.chunks: list[Chunk] = []
        self.size = 0
        """The total `weight` of the chunks, which is what `Stage.held` should say."""

    def add(self, chunk: Chunk) -> None:
        """Put a chunk aside."""
        self.chunks.append(chunk)
        self.size += weight(chunk)

    def release(self) -> list[Chunk]:
        """Return all the chunks, oldest first, and hold nothing."""
        chunks, self.chunks, self.size = self.chunks, [], 0
        return chunks


def new_call(name: str, arguments: str) -> ToolCallDelta:
    """A whole tool call for a stage to emit. `arguments` is JSON text."""
    # Nine letters and digits: the one form of id that every provider takes, Mistral included.
    call_id = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))
    return ToolCallDelta(NEW, call_id, arguments, name)
