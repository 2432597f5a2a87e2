"""What a client gets of one response, which may take several rounds."""

from collections.abc import Sequence, Set

from msgspec.structs import replace

from dsh_core.engine.entries import reply_key
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
)
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Text, ToolCall
from dsh_core.model.text import join_text


class Shown:
    """Hides the calls that the host answers itself, and notes what is left."""

    def __init__(self) -> None:
        self.rounds: list[list[Block]] = []
        """The blocks of each round that has ended, for a client that does not stream."""
        self.hid_calls = False
        self.reasoning: list[str] = []
        self._round = 0
        self._text: list[str] = []
        self._calls: dict[tuple[int, int], ToolCall] = {}
        """By round and index. Clients list calls as they began, and they may end in any order."""

    def begin_round(
        self, own_tools: Set[str], denied: Set[str], one_text: bool, call_fields: Json | None
    ) -> None:
        """`denied` fills as the round ends. `one_text` shows the last round's text alone.

        Gemini signs a reply's first call only, and that may be a hidden one. The calls beside it
        get `call_fields`, so that the client's own history stays valid.
        """
        self._round += 1
        self._call_fields = call_fields
        self._own_tools = own_tools
        self._denied = denied
        self._holds_text = one_text
        self._held: list[Chunk] = []
        self._unnamed: dict[int, list[Chunk]] = {}
        self._hidden: set[int] = set()
        self._text_starts: dict[int, int] = {}

    def filter(self, chunks: Sequence[Chunk]) -> Sequence[Chunk]:
        if len(chunks) == 1 and not self._holds_text:  # Most of any stream.
            only = chunks[0]
            if type(only) is TextDelta:
                self._text.append(only.text)
                return chunks
        return [shown for chunk in chunks for shown in self._filter(chunk)]

    def end_round(self, blocks: Sequence[Block], again: bool) -> Sequence[Chunk]:
        """`blocks` are the round's, without the hidden calls. Returns what was held."""
        held = self._held
        if again and self._holds_text:
            held = [chunk for chunk in held if not _is_text(chunk)]
            blocks = [block for block in blocks if not isinstance(block, Text)]
        if self._hidden and self._call_fields:
            blocks = [
                replace(block, extra=block.extra or self._call_fields)
                if isinstance(block, ToolCall)
                else block
                for block in blocks
            ]
        self.rounds.append(list(blocks))
        self._held = []
        self._holds_text = False
        return self.filter(held)

    def key(self, streamed: bool) -> str:
        """Of the reply as the client will send it back."""
        whole = [b.text for blocks in self.rounds for b in blocks if isinstance(b, Text)]
        calls = [(call.id, call.name, call.arguments) for _, call in sorted(self._calls.items())]
        return reply_key(join_text(self._text if streamed else whole), calls)

    def _filter(self, chunk: Chunk) -> Sequence[Chunk]:
        if self._holds_text and (self._held or _is_text(chunk)):
            self._held.append(chunk)
            return ()
        if type(chunk) is TextDelta:
            self._text.append(chunk.text)
        elif type(chunk) is ReasoningDelta:
            self.reasoning.append(chunk.text)
        elif isinstance(chunk, (BlockStart, ToolCallDelta, BlockEnd)):
            return self._unless_hidden(chunk)
        return (chunk,)

    def _unless_hidden(self, chunk: BlockStart | ToolCallDelta | BlockEnd) -> Sequence[Chunk]:
        """A call waits for its name, which tells whose it is."""
        index = chunk.index
        out: list[Chunk] = [chunk]
        if isinstance(chunk, BlockStart) and chunk.block_type == "text":
            self._text_starts[index] = len(self._text)
        elif isinstance(chunk, BlockStart) and chunk.block_type == "tool-call":
            self._unnamed[index] = []
        if index in self._unnamed:
            self._unnamed[index].append(chunk)
            if not isinstance(chunk, BlockEnd) and not getattr(chunk, "name", None):
                return ()
            out = self._unnamed.pop(index)
            call = chunk.block if isinstance(chunk, BlockEnd) else chunk
            if self._is_hidden(getattr(call, "id", ""), getattr(call, "name", "")):
                self._hidden.add(index)
                self.hid_calls = True
            elif self._hidden and self._call_fields and isinstance(chunk, ToolCallDelta):
                out[-1] = replace(chunk, extra=chunk.extra or self._call_fields)
        if index in self._hidden:
            return ()
        if isinstance(chunk, BlockEnd) and isinstance(chunk.block, ToolCall):
            self._calls[self._round, index] = chunk.block
        elif isinstance(chunk, BlockEnd) and isinstance(chunk.block, Opaque):
            # If it began as text, the provider has taken it back, and the client forgets it.
            del self._text[self._text_starts.get(index, len(self._text)) :]
        return out

    def _is_hidden(self, call_id: str, name: str) -> bool:
        return name in self._own_tools or call_id in self._denied


def _is_text(chunk: Chunk) -> bool:
    if isinstance(chunk, BlockEnd):
        return isinstance(chunk.block, Text)
    return chunk.block_type == "text" if isinstance(chunk, BlockStart) else type(chunk) is TextDelta
