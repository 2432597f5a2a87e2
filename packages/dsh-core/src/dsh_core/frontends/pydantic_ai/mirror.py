"""Keeps a session in step with a history that pydantic-ai owns."""

from collections.abc import Sequence
from itertools import groupby

from pydantic_ai.messages import ModelMessage

from dsh_core.frontends.pydantic_ai.entries import FEEDBACK, SUMMARY, Entries, Entry, Origin
from dsh_core.model.events import Event
from dsh_core.model.messages import Message
from dsh_core.model.requests import Request
from dsh_core.runtime.sessions.conversation import Conversation


class Mirror:
    def __init__(self, conversation: Conversation, entries: Entries) -> None:
        self.last_id: str | None = None
        """Of the newest entry."""
        self._conversation = conversation
        self._history = conversation.history
        self._entries = entries
        self._by_id: dict[str, Entry] = {}

    def catch_up(self, history: Sequence[ModelMessage]) -> None:
        """Add the new messages. Those that gave way to a new prompt are a compaction."""
        first = self.last_id is None
        entries = self._entries.read(history)
        earlier, self._by_id = self._by_id, {entry.message.id: entry for entry in entries}
        messages = [entry.message for entry in entries]
        known = {message.id for message in self._history.messages}
        start = next((at for at in range(len(messages), 0, -1) if messages[at - 1].id in known), 0)
        if gone := self._gone():
            if not start and messages and _may_be_summary(messages):
                start = 1
            new = (m for m in messages[:start] if m.id not in known and m.id not in earlier)
            self._remove(gone, [m for m in new if m.role == "user" and m.text.strip()])
        # What a run was given happened before it, and only its own prompt is news.
        answered = max((at for at, m in enumerate(messages) if m.role == "assistant"), default=-1)
        for at, message in enumerate(messages[start:], start):
            if message.id not in earlier:
                past = (first and at <= answered) or message.source_kind in (FEEDBACK, SUMMARY)
                self._conversation.add(message, past=past)
        self.last_id = messages[-1].id if messages else None

    def edits(self, request: Request) -> dict[int, Origin]:
        """For `with_edits`: what plugins changed in `request`."""
        return {
            id(entry.origin): entry.edited(new)
            for old, new in zip(self._history.messages, request.messages, strict=True)
            if new is not old and (entry := self._by_id.get(old.id))
        }

    def _remove(self, spans: list[tuple[int, int]], summaries: list[Message]) -> None:
        for span in reversed(spans[1:] if summaries else spans):
            self._drop(*span)
        if summaries:
            summary = "\n\n".join(message.text for message in summaries)
            self._conversation.compact(summary, *spans[0], summaries[-1])

    def _drop(self, start: int, stop: int) -> None:
        """A sliding window drops messages at every step, and that is no compaction."""
        seq, seqs = self._history.next_seq, self._history.surface[start:stop]
        gap = Message((), role="user", id=f"m{seq}", source={"kind": SUMMARY})
        now, span = self._history.events[-1].time, (seqs[0], seqs[-1])
        self._conversation.session.record(Event(seq, now, "user/message", {}, gap, span, (*seqs,)))

    def _gone(self) -> list[tuple[int, int]]:
        """Spans of the session's history. An earlier summary goes only with its neighbours."""
        spans, at = [], 0
        for present, group in groupby(self._history.messages, lambda m: m.id in self._by_id):
            messages = list(group)
            if not present and any(message.source_kind != SUMMARY for message in messages):
                spans.append((at, at + len(messages)))
            at += len(messages)
        return spans


def _may_be_summary(messages: Sequence[Message]) -> bool:
    """Of the first message, when nothing older is left."""
    return messages[0].source_kind == SUMMARY or (messages[0].role == "user" and len(messages) > 1)
