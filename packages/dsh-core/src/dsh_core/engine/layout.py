"""Which of a session's messages a client has a copy of.

The session's history is what the model sees, so it has more: injected messages, and the rounds
in which the model used plugins' tools. Those are hidden from the client.
"""

from weakref import WeakKeyDictionary

from dsh_core.engine.entries import Entry
from dsh_core.model.events import ClientCopy
from dsh_core.model.history import History
from dsh_core.runtime.sessions.session import Session

_newest: "WeakKeyDictionary[History, Layout]" = WeakKeyDictionary()
"""A step asks several times, and the history has nearly always only grown since."""


class Layout:
    """It describes the history as it was when this was made."""

    def __init__(self, session: Session) -> None:
        history = session.history
        self.messages = history.messages[:]
        self.seqs = history.surface[:]
        self.copies: list[ClientCopy | None] = []
        self.entries: list[Entry] = []
        """The client's history, as far as the session knows it."""
        self.positions: list[int] = []
        """Where each of `entries` is in the session's history."""
        last = _newest.get(history)
        if last and last.seqs == self.seqs[: len(last.seqs)]:
            self.copies += last.copies
            self.entries += last.entries
            self.positions += last.positions
        for position in range(len(self.copies), len(self.seqs)):
            event = history.event(self.seqs[position])
            assert event and event.message
            message = event.message
            copy = event.client
            if copy is None and session.frontend.keeps_everything:
                copy = ClientCopy(message.id)
            self.copies.append(copy)
            if copy is None:
                continue
            if copy.kind != "notice":
                self.entries.append(Entry(message.role, copy.key, message.tool_call_id))
                self.positions.append(position)
            elif self.entries:
                self.entries[-1] = Entry(self.entries[-1].role, copy.key)
        _newest[history] = self

    def end_of(self, count: int) -> int:
        """Where the first `count` entries end, with the hidden results and notices of the last."""
        end = self.positions[count - 1] + 1 if count else 0
        while end < len(self.messages) and self._belongs_to_previous(end):
            end += 1
        return end

    def seqs_of(self, entries: range) -> list[int]:
        """The messages that go when `entries` do. What led up to a reply goes with it."""
        if any(self.entries[at].role == "assistant" for at in entries):
            return self.seqs[self.end_of(entries.start) : self.end_of(entries.stop)]
        return [self.seqs[self.positions[at]] for at in entries]

    def _belongs_to_previous(self, position: int) -> bool:
        copy = self.copies[position]
        return copy.kind == "notice" if copy else self.messages[position].role == "tool"
