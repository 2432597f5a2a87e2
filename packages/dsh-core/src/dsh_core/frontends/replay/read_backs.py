"""Guesses where a live model would have had to read shortened text back.

The recorded model saw everything. Where it used a name or a line that only shortened text holds, a
replay that charged nothing would promise too large a saving.
"""

from dsh_core.engine import Session
from dsh_core.frontends.replay.exact_text import copied_by, offered_by, offers, plain_text, words_in
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix

_PAGE_CHARS = 12_000


class ReadBacks:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._messages: tuple[Message, ...] = ()
        self._shown: list[str] = []
        """The text of each of those messages."""
        self._hidden: list[str] = []
        """The original text of each shortened message."""
        self._hidden_words: set[bytes] = set()
        self._noted: set[str] = set()
        self._read: set[str] = set()
        self._compactions = 0

    def check(self, sent: tuple[Message, ...], reply: Message) -> None:
        """Charge the session for a read-back, if `reply` could not be written from `sent`."""
        if not self._session.history.shortened or not reply.tool_calls:
            return
        self._note_shortened()
        unread = sorted(copied_by(reply) - self._read)
        wanted = [name for name in unread if self._hidden_words.issuperset(words_in(name))]
        if wanted:
            self._note_sent(sent)
        chars = 0
        for name in wanted:
            if name in self._read or _newest_with(name, self._shown):
                continue
            if text := _newest_with(name, self._hidden):
                page = _page_with(name, text)
                self._read |= offered_by(page) | {name}
                chars += len(page)
        if chars:
            self._session.request_sizes.assume_read_back(chars)

    def _note_shortened(self) -> None:
        history = self._session.history
        if self._compactions != len(history.compactions):
            self._compactions = len(history.compactions)
            self._hidden.clear()
            self._hidden_words.clear()
            self._noted.clear()
            self._read.clear()
        missing = len(history.shortened) - len(self._noted)
        if not missing:
            return
        new = history.shortened - self._noted
        self._noted |= new
        # From the end, where a result that was trimmed on arrival is found at once.
        found = []
        for message in reversed(history.messages):
            if message.id in new:
                found.append(message)
            if len(found) == missing:
                break
        for text in map(plain_text, reversed(found)):
            self._hidden.append(text)
            self._hidden_words.update(words_in(text))

    def _note_sent(self, sent: tuple[Message, ...]) -> None:
        shared = shared_prefix(self._messages, sent)
        self._shown[shared:] = map(plain_text, sent[shared:])
        self._messages = sent


def _newest_with(wanted: str, texts: list[str]) -> str | None:
    holders = (text for text in reversed(texts) if wanted in text)
    return next((text for text in holders if offers(text, wanted)), None)


def _page_with(wanted: str, text: str) -> str:
    start = max(text.find(wanted) - _PAGE_CHARS // 2, 0)
    return text[start : start + _PAGE_CHARS]
