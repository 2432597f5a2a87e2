"""The conversation as people read it: messages, with each report in its place between them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from dsh_core.model.jsonio import Json
from dsh_core.panel.messages import ShownMessage
from dsh_core.panel.timeline import Entry

_BEFORE_A_HIT = 60
_EXCERPT_CHARS = 240

Row = ShownMessage | Entry


class Rows:
    def __init__(self, messages: Sequence[ShownMessage], entries: Sequence[Entry]) -> None:
        self._messages = messages
        self._seqs = [message.event.seq for message in messages]
        placed: list[tuple[tuple[int, int], Row]] = [((m.event.seq, 0), m) for m in messages]
        twins = {}
        for entry in entries:
            if twin := self._message_that_says(entry):
                twins[entry.key] = twin.key
            else:
                placed.append(((self._seq_for(entry), 1), entry))
        self.rows = [row for _, row in sorted(placed, key=lambda pair: pair[0])]
        self.positions = {row.key: position for position, row in enumerate(self.rows)}
        """By key, or by `s` and a step. A report of a plugin's message leads to that message."""
        self.positions |= {key: self.positions[twin] for key, twin in twins.items()}
        for position, row in enumerate(self.rows):
            self.positions.setdefault(f"s{row.step}", position)

    def search(self, query: str) -> list[Row]:
        """The rows that hold every word, in any case."""
        words = query.lower().split()
        texts = ((row, _text_of(row).lower()) for row in self.rows)
        return [row for row, text in texts if all(word in text for word in words)]

    def _following(self, entry: Entry) -> Sequence[ShownMessage]:
        start = bisect_right(self._seqs, entry.activity.seq)
        return self._messages[start : start + 8]

    def _message_that_says(self, entry: Entry) -> ShownMessage | None:
        if entry.activity.kind not in ("inject", "show"):
            return None
        from_plugins = (shown for shown in self._following(entry) if shown.message.plugin)
        return next((m for m in from_plugins if m.message.text == entry.activity.text), None)

    def _seq_for(self, entry: Entry) -> int:
        """A report on a reply is made before the reply is stored, and reads better after it."""
        for reply in self._following(entry)[:1]:
            is_its_reply = reply.message.role == "assistant" and reply.step == entry.step
            if is_its_reply and entry.is_about_the_reply:
                return reply.event.seq
        return entry.activity.seq


def hit_json(row: Row, query: str) -> Json:
    """Where the row is, and the words around the first match."""
    text = _text_of(row)
    patterns = (re.escape(query.strip()), "|".join(map(re.escape, query.split())))
    found = next(filter(None, (re.search(p, text, re.IGNORECASE) for p in patterns)), None)
    start = max(found.start() - _BEFORE_A_HIT, 0) if found else 0
    excerpt = "…" * bool(start) + text[start : start + _EXCERPT_CHARS]
    if isinstance(row, Entry):
        return {"key": row.key, "step": row.step, "kind": row.activity.kind, "excerpt": excerpt}
    return row.label() | {"excerpt": excerpt}


def _text_of(row: Row) -> str:
    if isinstance(row, ShownMessage):
        return row.text
    # A repaired reply is a row of its own.
    data = {name: value for name, value in row.activity.data.items() if name != "after"}
    return "\n".join([*row.texts, *_texts_in(data)])


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, dict):
        yield from _texts_in([item for name, item in value.items() if name != "type"])
