"""Keeps what the model got in place of each shortened message, for people to compare."""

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
    """The original's first `head` and last `tail` characters, with `middle` between them."""

    seq: int
    """The newest event when it was first sent."""
    head: int
    middle: str
    tail: int

    @classmethod
    def of(cls, original: str, sent: str, seq: int) -> "SentText":
        head = shared_prefix(original, sent)
        tail = shared_prefix(original[head:][::-1], sent[head:][::-1])
        return cls(seq, head, sent[head : len(sent) - tail], tail)

    @property
    def length(self) -> int:
        return self.head + len(self.middle) + self.tail

    def text(self, original: str) -> str:
        return original[: self.head] + self.middle + original[len(original) - self.tail :]


def sent_texts(memory: Memory) -> dict[str, SentText]:
    """The newest for each message, by its id."""
    records = (load_json(row.body) for row in memory.rows(CORE, _SENT_RECORD))
    return {id_: SentText(*sent) for record in records for id_, sent in record.items()}


class SentTextKeeper:
    """Looks only at the part of a request that the one before did not have."""

    def __init__(self, history: History, memory: Memory) -> None:
        self._history = history
        self._memory = memory
        self._last: tuple[Message, ...] = ()
        self._lengths: dict[str, int] | None = None

    def keep(self, originals: tuple[Message, ...], sent: tuple[Message, ...]) -> None:
        shortened = self._history.shortened
        if not shortened:
            return
        if self._lengths is None:
            self._lengths = {id_: text.length for id_, text in sent_texts(self._memory).items()}
        fresh = sent[shared_prefix(self._last, sent) :]
        self._last = sent
        # By length, so that a clock in an edit does not add a record at every step.
        changed = {
            message.id: message.text
            for message in fresh
            if message.id in shortened and self._lengths.get(message.id) != len(message.text)
        }
        if not changed:
            return
        seq = self._history.next_seq - 1
        record = {
            original.id: SentText.of(original.text, changed[original.id], seq)
            for original in originals
            if original.id in changed
        }
        self._lengths.update({id_: len(text) for id_, text in changed.items()})
        self._memory.append(Stored(CORE, _SENT_RECORD, CORE_FORMAT, dump_json(record)))
