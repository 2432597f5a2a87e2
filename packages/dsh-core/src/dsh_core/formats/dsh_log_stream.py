"""The streams that DSH records, in which a run of deltas is packed into one row."""

from typing import Any

from dsh_core.formats.dsh_chunks import chunk_from_json
from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta, ToolCallDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json

PACKED_ROWS = ("text-chunks", "reasoning-chunks", "tool-call-chunks")


def chunks_from_row(kind: str, row: Json) -> list[Chunk]:
    if kind not in PACKED_ROWS:
        return [chunk_from_json(row["chunk"])]
    index = row["index"]
    pieces: Any = row["args" if kind == "tool-call-chunks" else "texts"]
    if type(index) is not int or type(pieces) is not list or set(map(type, pieces)) - {str}:
        raise InputError(f"a {kind} row needs an index and a list of texts")
    if kind == "tool-call-chunks":
        call_id, name = str(row["id"]), row.get("name")
        return [ToolCallDelta(index, call_id, text, str(name) if name else None) for text in pieces]
    delta = TextDelta if kind == "text-chunks" else ReasoningDelta
    return [delta(index, text) for text in pieces]
