"""What stages do with the text and chunks that they held."""

import re

from dsh_core import Chunk, Finish, ReasoningDelta, Reclassify, TextDelta, ToolCallDelta

MAX_HELD = 4_000_000
"""Characters that a stage holds before it gives up. No model's output limit comes near it."""
_LEADING_SPACE = re.compile(r"\A(?:\s*\n|\s+)")


def trim_start(text: str) -> str:
    """Drops white space before an answer, but not the indentation of a line of its own."""
    return _LEADING_SPACE.sub("", text)


def text_of(chunks: list[Chunk]) -> str:
    return "".join([chunk.text for chunk in chunks if isinstance(chunk, TextDelta)])


def without_text(chunks: list[Chunk]) -> list[Chunk]:
    return [chunk for chunk in chunks if not isinstance(chunk, (TextDelta, ReasoningDelta))]


def as_reasoning(chunks: list[Chunk]) -> list[Chunk]:
    return [ReasoningDelta(c.index, c.text) if isinstance(c, TextDelta) else c for c in chunks]


def says_something(chunk: Chunk) -> bool:
    """False for the edges of blocks and for empty deltas."""
    if isinstance(chunk, (TextDelta, ReasoningDelta)):
        return bool(chunk.text)
    return isinstance(chunk, (ToolCallDelta, Reclassify, Finish))
