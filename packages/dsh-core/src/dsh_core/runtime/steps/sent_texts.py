"""Keeps what the model got in place of each shortened message, for people to compare."""

from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from dsh_core.model.history import History
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.memory import CORE_FORMAT, Memory
from dsh_core.storage.sessions import Stored

_SENT_RECORD = ".sent"


class SentText(NamedTuple):
    seq: int
    """The newest event when it was first sent."""
    pieces: list[str | list[int]]
    """New text, or the start and end of lines that it shares with the original's `all_text`."""

    @classmethod
    def of(cls, original: str, sent: str, seq: int) -> "SentText":
        lines = original.splitlines(keepends=True)
        starts = dict(zip(lines, accumulate(map(len, lines), initial=0), strict=False))
        pieces: list[str | list[int]] = []
        for line in sent.splitlines(keepends=True):
            last = pieces[-1] if pieces else None
            if isinstance(last, list) and original.startswith(line, last[1]):
                last[1] += len(line)
            elif line in starts:
                pieces.append([starts[line], starts[line] + len(line)])
            else:
                pieces.append(line)
        return cls(seq, pieces)

    @property
    def length(self) -> int:
        return sum(len(p) if isinstance(p, str) else p[1] - p[0] for p in self.pieces)

    def text(self, original: str) -> str:
        return "".join(p if isinstance(p, str) else original[p[0] : p[1]] for p in self.pieces)


def sent_texts(memory: Memory) -> dict[str, list[SentText]]:
    """By a message's id, each form in which it was sent, oldest first."""
    found: dict[str, list[SentText]] = {}
    for row in memory.rows(CORE, _SENT_RECORD):
        for id_, sent in load_json(row.body).items():
            found.setdefault(id_, []).append(SentText(*sent))
    return found


class SentTextKeeper:
    """Looks only at the part of a request that the one before did not have."""

    def __init__(self, history: History, memory: Memory) -> None:
        self._history = history
        self._memory = memory
        self._last: tuple[Message, ...] = ()

    def keep(self, originals: tuple[Message, ...], sent: tuple[Message, ...]) -> None:
        start = shared_prefix(self._last, sent)
        self._last = sent
        # Unless a plugin has added or dropped a message, each stands where its original does.
        candidates = originals[start:] if len(originals) == len(sent) else originals
        by_id = {original.id: original for original in candidates if original.id}
        record = {}
        for message in sent[start:]:
            original = by_id.get(message.id, message)
            if original is not message and self._is_news(original, message):
                seq = self._history.next_seq - 1
                record[message.id] = SentText.of(original.all_text, message.all_text, seq)
                self._lengths[message.id] = record[message.id].length
        if record:
            self._memory.append(Stored(CORE, _SENT_RECORD, CORE_FORMAT, dump_json(record)))

    @cached_property
    def _lengths(self) -> dict[str, int]:
        return {id_: sent[-1].length for id_, sent in sent_texts(self._memory).items()}

    def _is_news(self, original: Message, message: Message) -> bool:
        """Judged by length, so that a clock in an edit does not add a record at every step."""
        has_lost_text = message.size < original.size or message.id in self._history.shortened
        return has_lost_text and self._lengths.get(message.id) != len(message.all_text)
