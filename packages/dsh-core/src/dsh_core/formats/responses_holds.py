"""What a stream keeps back for a while, so that the client's copy of the reply is right."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence

from dsh_core.formats.responses_output import is_sealed
from dsh_core.formats.responses_stream import Incoming
from dsh_core.model.chunks import BlockEnd, BlockStart, Chunk, TextDelta, ToolCallDelta
from dsh_core.model.messages import Text

_MODELS_OWN_BLOCKS = ("text", "reasoning", "tool-call")


class UnwrittenCalls:
    """Edited calls are written at their ends, which must go out in the order that they began."""

    def __init__(self) -> None:
        self.ends: OrderedDict[int, BlockEnd | None] = OrderedDict()
        """By index, the end of each such call, once it has come."""

    def due_with(self, end: BlockEnd) -> Iterator[BlockEnd]:
        """The ends that may go out, now that this one of any block has come."""
        if end.index not in self.ends:
            yield end
            return
        self.ends[end.index] = end
        while first := next(iter(self.ends.values()), None):
            self.ends.popitem(last=False)
            yield first

    def rest(self) -> list[BlockEnd]:
        """Those that waited for a call which never ended."""
        ends = list(filter(None, self.ends.values()))
        self.ends.clear()
        return ends


def shows_an_item(chunk: Chunk) -> bool:
    """Other than reasoning."""
    if isinstance(chunk, BlockStart):
        return chunk.block_type not in _MODELS_OWN_BLOCKS
    if isinstance(chunk, BlockEnd):
        return isinstance(chunk.block, Text)
    return isinstance(chunk, TextDelta | ToolCallDelta)


def stranded_reasoning(
    held: Sequence[Chunk], call: int | None, started: Mapping[int, Incoming]
) -> set[int]:
    """The sealed blocks in `held`, if the item after one of them is hidden or became a call.

    `call` is the index of the call that comes next, or None if it loses the provider's id.
    `started` has the provider's item for each block that began before `held`.
    """
    places = {index: source.index for index, source in started.items()}
    for chunk in held:
        if type(chunk) is BlockStart and chunk.extra:
            places[chunk.index] = chunk.extra["upstream"]
    ends = [chunk for chunk in held if type(chunk) is BlockEnd and chunk.index in places]
    sealed = {end.index for end in ends if is_sealed(end.block)}
    indexes = {call, *(end.index for end in ends)}
    shown = {place for index, place in places.items() if index in indexes}
    return set() if all(places[index] + 1 in shown for index in sealed) else sealed
