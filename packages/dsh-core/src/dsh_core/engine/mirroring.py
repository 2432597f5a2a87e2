"""Writes what a client did to its history into the session."""

from collections.abc import Sequence

from dsh_core.engine.changes import Append, Change, Compact, Drop, Prune
from dsh_core.engine.entries import Entry
from dsh_core.engine.layout import Layout
from dsh_core.formats.dsh_chunks import usage_to_json
from dsh_core.model.events import ClientCopy
from dsh_core.model.messages import Message
from dsh_core.runtime.sessions.conversation import Conversation


class ChangeWriter:
    """With `quiet`, no hook hears of the events, other than `tool_result`."""

    def __init__(
        self, conversation: Conversation, layout: Layout, sent: Sequence[Entry], quiet: bool
    ) -> None:
        self._conversation = conversation
        self._layout = layout
        self._sent = sent
        self._quiet = quiet

    def write(self, change: Change) -> None:
        layout = self._layout
        if isinstance(change, Append):
            self._append(change.new)
        elif isinstance(change, Prune):
            seq = layout.seqs[layout.positions[change.old.start]]
            entry = self._sent[change.new.start]
            self._conversation.prune(seq, entry.message, _copy_of(entry), past=self._quiet)
        elif isinstance(change, Drop):
            self._conversation.drop(layout.seqs_of(change.old))
        elif isinstance(change, Compact):
            self._compact(change)
        elif change.rewinds:
            lost = layout.seqs[layout.end_of(change.old.start) :]
            self._conversation.drop(lost, withdrawn=True)
            self._append(change.new)
        else:
            self._insert(change.new, self._seq_at(layout.end_of(change.old.start)))
            self._conversation.drop(layout.seqs_of(change.old), withdrawn=not change.marks_a_gap)

    def _append(self, new: range) -> None:
        """In a history that is new to us, hooks hear only of what follows the last reply."""
        replies = [at for at in new if self._sent[at].role == "assistant"]
        answered = replies[-1] if replies and not self._layout.entries else -1
        for at in new:
            entry = self._sent[at]
            past = self._quiet or at <= answered
            data = {"usage": usage_to_json(entry.usage)} if entry.usage else None
            copy = _copy_of(entry)
            self._conversation.add(entry.message, past=past, client=copy, data=data)

    def _insert(self, new: range, before: int | None) -> None:
        for at in new:
            entry = self._sent[at]
            past = self._quiet or entry.role == "assistant"
            self._conversation.insert(entry.message, before, _copy_of(entry), past=past)

    def _compact(self, change: Compact) -> None:
        """The longest of the new messages stands as the summary, and the others go around it."""
        layout = self._layout
        history = self._conversation.history
        stop = layout.end_of(change.old.stop)
        if change.old.stop == len(layout.entries):
            stop = len(layout.seqs)
        lost = layout.seqs[layout.end_of(change.old.start) : stop]
        messages = {at: self._sent[at].message for at in change.new}
        main = max(messages, key=lambda at: len(messages[at].text), default=None)
        if main is not None:
            self._insert(range(change.new.start, main), lost[0])
            self._insert(range(main + 1, change.new.stop), self._seq_at(stop))
        summary = "\n\n".join(message.text for message in messages.values())
        if main is None:  # The summary went into the system prompt.
            summary = self._sent[0].message.text
        start = history.surface.index(lost[0])
        self._conversation.compact(
            summary,
            start,
            start + len(lost),
            Message.of("user", summary) if main is None else messages[main],
            ClientCopy("") if main is None else _copy_of(self._sent[main]),
            past=self._quiet,
        )
        if main is None:
            self._conversation.drop([history.surface[start]])

    def _seq_at(self, position: int) -> int | None:
        seqs = self._layout.seqs
        return seqs[position] if position < len(seqs) else None


def _copy_of(entry: Entry) -> ClientCopy:
    return ClientCopy(entry.key, "edited" if entry.edited else "same")
