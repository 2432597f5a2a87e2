"""Chooses the messages of a request: the session's copy of each, the client's, or neither."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dsh_core.engine.entries import Entry
from dsh_core.engine.layout import Layout
from dsh_core.engine.signatures import signatures_in, without_thinking
from dsh_core.engine.terms import Terms
from dsh_core.model.messages import Message, Text
from dsh_core.runtime.sessions.session import Session


class Outgoing(Struct, frozen=True, gc=False):
    """One message of a request, for a frontend that gave its history to `Run.sync`."""

    message: Message
    entry: Entry | None = None
    """The client's copy, if it has one."""
    unchanged: bool = False
    """The client's copy says the same. Send that, so that nothing is lost in conversion."""


class _Choice(NamedTuple):
    """What is sent for one reply, and for the hidden rounds that belong to it."""

    ours: bool
    thinking: bool = True


_CLIENTS = _Choice(ours=False)
_OURS = _Choice(ours=True)
_ID = attrgetter("id")
_MESSAGE_ID = attrgetter("message.id")


class View:
    """`sent` is the client's history, which the session has caught up with. None if it has none.

    With `reasoning_back`, a reply whose reasoning the client dropped is sent as the model gave it.
    """

    def __init__(
        self, session: Session, sent: Sequence[Entry] | None, terms: Terms, reasoning_back: bool
    ) -> None:
        self._layout = Layout(session)
        self._earlier = session.data.earlier_work["view"]
        self._required = session.data.required_plugins
        self._terms = terms
        self._reasoning_back = reasoning_back
        self._has_client = sent is not None
        self._entries = dict(zip(self._layout.positions, sent or (), strict=False))

    def rows(self) -> list[Outgoing]:
        seqs = self._layout.seqs
        entries = list(map(self._entries.get, range(len(seqs))))
        given = (self._terms, self._reasoning_back, self._has_client, self._required)
        return self._earlier.by_parts([seqs, entries], self._begins_response, self._rows_in, given)

    def _begins_response(self, position: int) -> bool:
        """Whether it is a reply, and the one before it was no hidden round."""
        messages = self._layout.messages
        if messages[position].role != "assistant":
            return False
        replies = (at for at in reversed(range(position)) if messages[at].role == "assistant")
        return next(replies, None) in self._entries

    def _rows_in(self, span: slice) -> Iterator[Outgoing]:
        layout = self._layout
        choices = self._choices(span)
        choice = _OURS
        for position, message in enumerate(layout.messages[span], span.start):
            copy = layout.copies[position]
            entry = self._entries.get(position)
            if message.role == "assistant":
                choice = choices[position]
                if choice.ours or entry:
                    yield self._reply(position, choice)
            elif (copy is None and message.role == "tool") or (copy and copy.kind == "notice"):
                if choice.ours:
                    yield Outgoing(message)
            elif not (self._terms.left_alone and self._is_optional(message)):
                yield Outgoing(message, entry, bool(entry and copy and copy.kind == "same"))

    def _is_optional(self, message: Message) -> bool:
        plugin = message.plugin
        return plugin is not None and plugin not in self._required

    def _choices(self, span: slice) -> dict[int, _Choice]:
        """A hidden round goes with the reply that the client got in the end."""
        layout = self._layout
        choices = {}
        choice = _OURS
        for position in reversed(range(span.start, span.stop)):
            if layout.messages[position].role != "assistant":
                continue
            too_old = self._has_client and layout.seqs[position] < self._terms.hidden_from
            if position in self._entries:
                choice = _CLIENTS if too_old else self._choice_for(position)
            choices[position] = _CLIENTS if too_old else choice
        return choices

    def _choice_for(self, position: int) -> _Choice:
        layout = self._layout
        stored = layout.messages[position]
        copy, *following = layout.copies[position : position + 2]
        has_notice = any(later and later.kind == "notice" for later in following)
        differs = (copy and copy.kind == "reply") or (has_notice and not self._terms.left_alone)
        if not differs and not self._reasoning_back:
            return _CLIENTS
        entry = self._entries[position]
        theirs = entry.message
        # Keys ignore white space, and an edit may have changed nothing else.
        texts = (block.text.strip() for block in stored.content if isinstance(block, Text))
        if not all(text in theirs.text for text in texts):
            return _CLIENTS
        if self._reasoning_back and not _has_reasoning(theirs) and _has_reasoning(stored):
            return _OURS
        thinking = entry.thinking_withheld or bool(signatures_in(theirs))
        return _Choice(True, thinking) if differs else _CLIENTS

    def _reply(self, position: int, choice: _Choice) -> Outgoing:
        layout = self._layout
        message = layout.messages[position]
        entry = self._entries.get(position)
        copy = layout.copies[position]
        drops_thinking = not choice.thinking or layout.seqs[position] < self._terms.thinking_from
        if entry and not choice.ours and (drops_thinking or (copy and copy.kind == "reply")):
            message = replace(entry.message, id=message.id, source=message.source)
        sent = without_thinking(message) if drops_thinking else message
        return Outgoing(sent, entry, not choice.ours and sent is message)


def after_plugins(
    session: Session, rows: Sequence[Outgoing], messages: Sequence[Message]
) -> list[Outgoing]:
    """`rows`, with the edits that `llm_request` made to their messages."""
    ids = list(map(_ID, messages))
    row_ids = list(map(_MESSAGE_ID, rows))
    origins: Sequence[Outgoing | None] = rows
    if ids != row_ids:
        by_id = dict(zip(row_ids, rows, strict=True))
        origins = [
            rows[at] if row_ids[at : at + 1] == [id_] else by_id.get(id_)
            for at, id_ in enumerate(ids)
        ]
    return session.data.earlier_work["edits"].each(_edited, origins, messages)


def _edited(row: Outgoing | None, message: Message) -> Outgoing:
    if row is None:
        return Outgoing(message)
    same = row.message is message or row.message == message
    return row if same else Outgoing(message, row.entry)


def with_injected_text_merged(rows: Iterable[Outgoing]) -> list[Outgoing]:
    """For a model whose roles must alternate: injected text joins the input beside it."""
    merged: list[Outgoing] = []
    for row in rows:
        last = merged[-1] if merged else None
        if last and row.message.plugin and last.message.role in ("user", "tool"):
            content = (*last.message.content, Text("\n\n"), *row.message.content)
            merged[-1] = Outgoing(replace(last.message, content=content), last.entry)
        elif last and last.message.plugin and row.message.role == "user":
            content = (*last.message.content, Text("\n\n"), *row.message.content)
            merged[-1] = Outgoing(replace(row.message, content=content), row.entry)
        else:
            merged.append(row)
    return merged


def without_our_reasoning(rows: Iterable[Outgoing]) -> list[Outgoing]:
    """For a provider that takes no reasoning as input. What the client sends is its own affair."""
    stripped = []
    for row in rows:
        if not row.unchanged and _has_reasoning(row.message):
            content = tuple(block for block in row.message.content if block.type != "reasoning")
            row = Outgoing(replace(row.message, content=content), row.entry)
        stripped.append(row)
    return stripped


def _has_reasoning(message: Message) -> bool:
    return any(block.type == "reasoning" for block in message.content)
