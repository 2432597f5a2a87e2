"""The chunks that the stage holds back, addressed by offsets in their text."""

from collections import deque
from collections.abc import Iterable, Iterator

from dsh_core import Chunk, TextDelta, replace, weight

MAX_LEADING_SPACE = 100


class Backlog:
    def __init__(self) -> None:
        self.size = 0
        self.other_size = 0
        """The part of `size` that is not text."""
        self.start = 0
        """The offset of the first character held."""
        self.shown_index: int | None = None
        """The newest text block of which something has been released."""
        self._chunks: deque[Chunk] = deque()

    def add(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self.size += weight(chunk)
        if not isinstance(chunk, TextDelta):
            self.other_size += weight(chunk)

    def release(self, stop: int | None = None) -> list[Chunk]:
        """Everything ahead of the character at the offset `stop`, or everything."""
        out: list[Chunk] = []
        while self._chunks:
            chunk = self._chunks[0]
            if isinstance(chunk, TextDelta) and chunk.text:
                room = len(chunk.text) if stop is None else stop - self.start
                if room <= 0:
                    break
                if room < len(chunk.text):
                    self._chunks[0] = TextDelta(chunk.index, chunk.text[room:])
                    chunk = replace(chunk, text=chunk.text[:room])
                    self._chunks.appendleft(chunk)
                self.start += len(chunk.text)
                self.shown_index = chunk.index
            else:
                self.other_size -= weight(chunk)
            self.size -= weight(chunk)
            out.append(self._chunks.popleft())
        return out

    def only_space_before(self, stop: int) -> bool:
        """Whether releasing up to `stop` would begin a block with nothing but a little space.

        Providers refuse a blank text block, which is what hiding a tag after it would leave.
        """
        room = stop - self.start
        if room > MAX_LEADING_SPACE:
            return False
        for chunk in self._chunks:
            if room <= 0:
                break
            if isinstance(chunk, TextDelta):
                if chunk.index == self.shown_index or chunk.text[:room].strip():
                    return False
                room -= len(chunk.text)
        return True

    def release_without(self, spans: Iterable[tuple[int, int]]) -> list[Chunk]:
        """Everything but the text in `spans`, and the space that a block would then begin with."""
        shown = self.shown_index
        out: list[Chunk] = []
        for chunk in self._outside(spans):
            if isinstance(chunk, TextDelta) and chunk.index != shown:
                if not (text := chunk.text.lstrip()):
                    continue
                chunk, shown = replace(chunk, text=text), chunk.index
            out.append(chunk)
        return out

    def _outside(self, spans: Iterable[tuple[int, int]]) -> Iterator[Chunk]:
        for start, end in spans:
            yield from self.release(start)
            yield from (chunk for chunk in self.release(end) if not isinstance(chunk, TextDelta))
        yield from self.release()
