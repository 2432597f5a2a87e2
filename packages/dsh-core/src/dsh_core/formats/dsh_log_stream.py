"""The streams that DSH records, in which a run of deltas is packed into one row."""

from dsh_core.formats.dsh_chunks import chunk_from_json
from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta, ToolCallDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.text import join_text

PACKED_ROWS = ("text-chunks", "reasoning-chunks", "tool-call-chunks")


def chunk_from_row(kind: str, row: Json) -> tuple[Chunk, int]:
    """The row as one chunk, and how many it stands for.

    A stage must give the same reply however its input is cut, so a run need not be cut again.
    """
    if kind not in PACKED_ROWS:
        return chunk_from_json(row["chunk"]), 1
    index, pieces = row["index"], row["args" if kind == "tool-call-chunks" else "texts"]
    if type(index) is not int or type(pieces) is not list:
        raise InputError(f"a {kind} row needs an index and a list of texts")
    text = join_text(pieces)
    if kind == "tool-call-chunks":
        name = str(row["name"]) if row.get("name") else None
        return ToolCallDelta(index, str(row["id"]), text, name), len(pieces)
    return (TextDelta if kind == "text-chunks" else ReasoningDelta)(index, text), len(pieces)
