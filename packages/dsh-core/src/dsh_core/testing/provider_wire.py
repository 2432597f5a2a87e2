"""What the scripted provider's encoders share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dsh_core.model.chunks import Delta, ToolCallDelta
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message, ToolCall
from dsh_core.testing.provider_exchange import CHARS_PER_TOKEN
from dsh_core.testing.streams import Cut, reply_chunks


class Wire(NamedTuple):
    events: list[tuple[bytes, bool]]
    """Each server-sent event, and whether it carries a delta."""
    whole: Json


@dataclass(frozen=True)
class Draft:
    """A reply that is ready to be encoded."""

    blocks: Sequence[Block]
    finish: str | None = None
    cut: Cut = 4
    number: int = 0
    input_tokens: int = 1
    cached_tokens: int = 0
    container: Json | None = None

    @property
    def message(self) -> Message:
        return Message(tuple(self.blocks), role="assistant")

    @property
    def output_tokens(self) -> int:
        return self.message.size // CHARS_PER_TOKEN + 1

    @property
    def finish_kind(self) -> str:
        has_calls = any(isinstance(block, ToolCall) for block in self.blocks)
        return self.finish or ("tool-calls" if has_calls else "stop")

    def pieces(self, block: Block) -> list[str]:
        """The block's text or arguments, cut into deltas."""
        deltas = [chunk for chunk in reply_chunks(block, cut=self.cut) if isinstance(chunk, Delta)]
        return [d.arguments_delta if isinstance(d, ToolCallDelta) else d.text for d in deltas]


def data_line(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()
