"""A request for a summary in which the client has pasted the history into one message."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from dsh_core.engine.entries import Entry
from dsh_core.engine.fitting import size_of
from dsh_core.engine.view import Outgoing
from dsh_core.model.messages import PROMPT_ROLES, Message
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request, Route
from dsh_core.runtime.sessions.session import Session

_PROBE_CHARS = 80


def without_removed_text(
    session: Session, history: Sequence[Entry], source: Session | None
) -> list[Entry]:
    """The client pastes its own copies of results, which `tool_result` has not edited."""
    longest = max(history, key=lambda entry: len(entry.message.text))
    entries = []
    for entry in history:
        if entry.role == "user" or (entry is longest and entry.role in PROMPT_ROLES):
            message = entry.message
            text = session.redact_paste(message.text, source)
            entry = (
                entry if text == message.text else replace(entry, edited=message.with_text(text))
            )
        entries.append(entry)
    return entries


def shortened(
    session: Session,
    route: Route,
    rows: Sequence[Outgoing],
    quoted: tuple[Message, ...],
    limit: int,
) -> list[Outgoing]:
    """Put the plugins' short forms in place of the oldest pasted texts, until the request fits."""
    shortest = session.rewrite(Request(route, quoted, purpose="compaction", size_limit=0))
    short_texts = {message.id: message.text for message in shortest.messages}
    pairs = [(message.text, short_texts.get(message.id, message.text)) for message in quoted]
    paste = max(rows, key=lambda row: row.message.size)
    text = _replaced(paste.message.text, pairs, excess=size_of(rows) - limit)
    return [_with_text(row, text) if row is paste else row for row in rows]


def _replaced(text: str, pairs: Iterable[tuple[str, str]], excess: int) -> str:
    """Each pair is a message's text and its short form. The client may have cut the text short."""
    pieces = []
    done = 0
    for original, short in pairs:
        if excess <= 0:
            break
        start = text.find(original[:_PROBE_CHARS], done) if len(short) < len(original) else -1
        length = shared_prefix(original, text[start : start + len(original)]) if start >= 0 else 0
        if length > len(short):
            pieces += [text[done:start], short]
            done = start + length
            excess -= length - len(short)
    return "".join([*pieces, text[done:]])


def _with_text(row: Outgoing, text: str) -> Outgoing:
    return row if text == row.message.text else Outgoing(row.message.with_text(text), row.entry)
