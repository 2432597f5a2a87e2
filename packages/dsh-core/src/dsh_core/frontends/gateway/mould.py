"""Most events of a stream are the one before with another text, and need not be parsed again."""

import msgspec

from dsh_core.model.chunks import ReasoningDelta, TextDelta
from dsh_core.model.jsonio import dump_json

_decode_text = msgspec.json.Decoder(str).decode


class Mould:
    """The bytes around the text of one delta's event."""

    __slots__ = ("_after", "_before", "_index", "_kind", "_parts", "_span")

    def __init__(
        self, before: bytes, after: bytes, delta: TextDelta | ReasoningDelta, parts: list[str]
    ) -> None:
        self._before, self._after, self._span = before, after, slice(len(before), -len(after))
        self._kind, self._index, self._parts = type(delta), delta.index, parts

    @classmethod
    def of(cls, raw: bytes, delta: TextDelta | ReasoningDelta, parts: list[str]) -> "Mould | None":
        """`parts` is where the decoder collects this block's text."""
        pieces = raw.split(dump_json(delta.text))
        return cls(pieces[0], pieces[1], delta, parts) if len(pieces) == 2 else None

    def read(self, raw: bytes) -> TextDelta | ReasoningDelta | None:
        """The block's next delta, if `raw` differs in nothing but one JSON string."""
        if not (raw.startswith(self._before) and raw.endswith(self._after)):
            return None
        try:
            text = _decode_text(raw[self._span])
        except ValueError:
            return None
        self._parts.append(text)
        return self._kind(self._index, text)
