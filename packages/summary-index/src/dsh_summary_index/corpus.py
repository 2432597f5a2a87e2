"""Everything that has left the model's context, in full, ready to be searched."""

from collections.abc import Iterator
from typing import NamedTuple

from dsh_core import Event, History, Message, replace
from dsh_summary_index.entries import NAME, IndexContext
from dsh_summary_index.query import MAX_CHARS, fold, unfold
from dsh_summary_index.spill import with_spills
from dsh_summary_index.texts import TOOL_PREFIX, message_text, tool_names

PASSAGE_CHARS = 16_000
"""Bounds the work on one hit. Passages overlap by the longest query."""


class Passage(NamedTuple):
    seq: int
    origin: str
    """Who wrote it, or which tool."""
    whole: str
    """The message that it is a part of."""
    start: int
    folded: str

    @property
    def text(self) -> str:
        return self.whole[self.start : self.start + PASSAGE_CHARS + MAX_CHARS]

    def offset(self, at: int) -> int:
        """Where in `whole` the offset `at` of `folded` is."""
        return self.start + unfold(self.text, self.folded, at)


def full_text(event: Event, history: History) -> str:
    """A message as it first was, before DSH pruned or spilled it."""
    event = history.original(event)
    if event.message is None:
        return ""
    text = message_text(event.message)
    return with_spills(text, event, history) if event.message.role == "tool" else text


class Corpus:
    """Built on the first search, and then only added to."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self._seen = 0
        self._visible: dict[int, tuple[Event, Message, str]] = {}
        self._tools: dict[str | None, str] = {}

    @staticmethod
    def of(ctx: IndexContext) -> "Corpus":
        corpus: Corpus = ctx.cache.setdefault("corpus", Corpus())
        corpus._update(ctx.session)
        return corpus

    def holding(self, text: str) -> Iterator[int]:
        """The passages that hold the folded `text`, latest first."""
        latest_first = reversed(range(len(self.passages)))
        return (number for number in latest_first if text in self.passages[number].folded)

    def _update(self, history: History) -> None:
        for event in history.events[self._seen :]:
            if event.message and history.original(event) is event:
                self._note(event, event.message, history)
        self._seen = len(history.events)
        surface, shortened = set(history.surface), history.shortened
        for seq, (event, message, origin) in list(self._visible.items()):
            if seq in history.withdrawn:
                del self._visible[seq]
            elif seq not in surface or message.id in shortened:
                del self._visible[seq]
                self._add(event.seq, origin, _without_searches(message))

    def _note(self, event: Event, message: Message, history: History) -> None:
        if message.role == "assistant":
            self._tools.update(tool_names(event))
        origin = "summary" if message.source_kind == "compact-checkpoint" else message.role
        if message.role == "tool":
            origin = f"{self._tools.get(message.tool_call_id, 'tool')} result"
            if origin.startswith(TOOL_PREFIX):
                return
            text = message_text(message)
            whole = with_spills(text, event, history)
            if whole is not text:
                self._add(event.seq, origin, whole)
                return
        if message.plugin != NAME:
            self._visible[event.seq] = event, message, message.plugin or origin

    def _add(self, seq: int, origin: str, whole: str) -> None:
        for start in reversed(range(0, len(whole), PASSAGE_CHARS)):
            folded = fold(whole[start : start + PASSAGE_CHARS + MAX_CHARS])
            self.passages.append(Passage(seq, origin, whole, start, folded))


def _without_searches(message: Message) -> str:
    """A search must not find earlier searches. Offsets before such a call stay right."""
    own = [call for call in message.tool_calls if call.name.startswith(TOOL_PREFIX)]
    if own:
        message = replace(message, content=tuple(b for b in message.content if b not in own))
    return message_text(message)
