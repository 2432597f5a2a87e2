"""Makes streams as a model would send them, and checks what comes out."""

import json
import random
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from msgspec.structs import replace

from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    FinishKind,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from dsh_core.model.messages import Block, Opaque, Text, ToolCall

Cut: TypeAlias = int | random.Random | None
"""Characters per delta, random sizes, or None for whole blocks."""


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A structured tool call for a scripted reply, which gives it an id."""
    return ToolCall("", name, json.dumps(arguments, ensure_ascii=False))


def cuts(seeds: int = 8) -> list[Cut]:
    return [None, 1, 2, 3, 4, 7, *map(random.Random, range(seeds))]


def reply_chunks(
    *blocks: Block | str, finish: FinishKind | None = None, cut: Cut = 4, call_prefix: str = "call_"
) -> list[Chunk]:
    """A reply's stream. A string is a text block. A block's `replay` comes last, as in DSH."""
    chunks: list[Chunk] = []
    content = [Text(block) if isinstance(block, str) else block for block in blocks]
    for index, block in enumerate(content):
        chunks.append(BlockStart(index, block.type))
        if isinstance(block, ToolCall):
            block = replace(block, id=block.id or f"{call_prefix}{index}")
            for at, piece in enumerate(list(_pieces(block.arguments, cut)) or [""]):
                chunks.append(ToolCallDelta(index, block.id, piece, None if at else block.name))
        elif not isinstance(block, Opaque):
            delta = TextDelta if isinstance(block, Text) else ReasoningDelta
            chunks += [delta(index, piece) for piece in _pieces(block.text, cut)]
        chunks.append(BlockEnd(index, replace(block, replay=None)))
    kind = finish or ("tool-calls" if any(isinstance(b, ToolCall) for b in content) else "stop")
    state = {"blocks": [{"type": block.type, **(block.replay or {})} for block in content]}
    return [*chunks, Usage({"inputTokens": 1, "outputTokens": 1}), Finish(kind, None, state)]


def _pieces(text: str, cut: Cut) -> Iterator[str]:
    at = 0
    while at < len(text):
        size = cut.randint(1, 23) if isinstance(cut, random.Random) else cut or len(text)
        yield text[at : at + size]
        at += size


def assert_well_formed(chunks: Sequence[Chunk]) -> None:
    """DSH's grammar: deltas inside open blocks, every block ended, and one finish, last."""
    assert [c for c in chunks if isinstance(c, Finish)] == list(chunks[-1:]), "one finish, last"
    seen: set[int] = set()
    opened: dict[int, str] = {}
    ids = []
    for chunk in chunks:
        if isinstance(chunk, BlockStart):
            assert chunk.index not in seen, f"index {chunk.index} is used twice"
            seen.add(chunk.index)
            opened[chunk.index] = chunk.block_type
        elif isinstance(chunk, (TextDelta, ReasoningDelta, ToolCallDelta)):
            assert opened.get(chunk.index) == chunk.kind, f"{chunk} is outside its block"
        elif isinstance(chunk, BlockEnd):
            assert opened.pop(chunk.index, None), f"{chunk} ends no open block"
            ids += [chunk.block.id] if isinstance(chunk.block, ToolCall) else []
    assert not opened or getattr(chunks[-1], "failed", False), f"blocks left open: {opened}"
    assert len(ids) == len(set(ids)), "two calls share an id"
