"""Ready-made stages for simple edits, with no buffers or indexes to manage."""

import re
from collections.abc import Callable, Mapping
from typing import Literal

from dsh_core.api.stage import Output
from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta


class _TextEdit:
    """Edits one channel, holding the tail that cannot be judged yet."""

    def __init__(self, channel: Literal["text", "reasoning"], order: int) -> None:
        self.order = order
        self.held = 0
        self._delta: type[TextDelta | ReasoningDelta] = (
            TextDelta if channel == "text" else ReasoningDelta
        )
        self._index = 0
        self._tail: list[str] = []

    def _edit(self, text: str, final: bool) -> tuple[str, str]:
        """The edited start of `text`, and the rest to hold."""
        raise NotImplementedError

    def _must_wait(self, text: str) -> bool:
        return False

    def feed(self, chunk: Chunk) -> Output:
        if not isinstance(chunk, self._delta):
            return [*self._take("", final=True), chunk] if self.held else None
        out = self._take("", final=True) if self.held and chunk.index != self._index else []
        self._index = chunk.index
        if self._must_wait(chunk.text):
            self._tail.append(chunk.text)
            self.held += len(chunk.text)
            return out
        return [*out, *self._take(chunk.text, final=False)]

    def _take(self, text: str, final: bool) -> list[Chunk]:
        done, rest = self._edit("".join(self._tail) + text, final)
        self._tail, self.held = [rest], len(rest)
        return [self._delta(self._index, done)] if done else []


class ReplaceText(_TextEdit):
    """Replaces exact strings, however the stream is cut. The longest match wins."""

    def __init__(
        self,
        replacements: Mapping[str, str],
        *,
        channel: Literal["text", "reasoning"] = "text",
        order: int = 700,
    ) -> None:
        super().__init__(channel, order)
        self._replacements = {old: new for old, new in replacements.items() if old}
        olds = sorted(self._replacements, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, olds)) or "(?!)")
        self._starts = {old[:size] for old in olds for size in range(1, len(old))}
        self._longest = len(olds[0]) if olds else 0

    def _edit(self, text: str, final: bool) -> tuple[str, str]:
        tails = () if final else range(max(0, len(text) - self._longest), len(text))
        undecided = [at for at in tails if text[at:] in self._starts]
        pieces, done = [], 0
        for match in self._pattern.finditer(text):
            if any(done <= at <= match.start() for at in undecided):
                break
            pieces += [text[done : match.start()], self._replacements[match.group()]]
            done = match.end()
        stop = next((at for at in undecided if at >= done), len(text))
        return "".join(pieces) + text[done:stop], text[stop:]


class EditLines(_TextEdit):
    """Passes each whole line, with its line break, through `edit`. Text waits for its line."""

    def __init__(
        self,
        edit: Callable[[str], str],
        *,
        channel: Literal["text", "reasoning"] = "text",
        order: int = 700,
    ) -> None:
        super().__init__(channel, order)
        self._edit_line = edit

    def _must_wait(self, text: str) -> bool:
        return "\n" not in text

    def _edit(self, text: str, final: bool) -> tuple[str, str]:
        *lines, rest = text.split("\n")
        done = "".join(self._edit_line(line + "\n") for line in lines)
        return (done + self._edit_line(rest), "") if final and rest else (done, rest)
