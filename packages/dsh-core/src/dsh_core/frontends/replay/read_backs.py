"""Guesses where a live model would have had to read shortened text back.

The recorded model saw everything. Where it used a name or a line that only shortened text holds, a
replay that charged nothing would promise too large a saving.
"""

from collections import Counter

from dsh_core.engine import Session
from dsh_core.frontends.replay.exact_text import copied_by, offered_by, plain_text
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix

_PAGE_CHARS = 12_000


class ReadBacks:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._messages: tuple[Message, ...] = ()
        self._shown: Counter[str] = Counter()
        """In how many messages of the last request each name or line stands."""
        self._hidden: dict[str, Message] = {}
        """For each name or line of a shortened message, the newest such message that holds it."""
        self._noted: set[str] = set()
        self._read: set[str] = set()
        self._compactions = 0

    def check(self, sent: tuple[Message, ...], reply: Message) -> None:
        """Charge the session for a read-back, if `reply` could not be written from `sent`."""
        if not self._session.history.shortened or not reply.tool_calls:
            return
        self._note_shortened()
        wanted = sorted((copied_by(reply) & self._hidden.keys()) - self._read)
        if wanted:
            self._note_sent(sent)
        chars = 0
        for name in wanted:
            if not self._shown[name] and name not in self._read:
                page = _page_with(name, plain_text(self._hidden[name]))
                self._read |= offered_by(page) | {name}
                chars += len(page)
        if chars:
            self._session.request_sizes.assume_read_back(chars)

    def _note_shortened(self) -> None:
        history = self._session.history
        if self._compactions != len(history.compactions):
            self._compactions = len(history.compactions)
            self._hidden.clear()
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
        for message in reversed(found):
            self._hidden |= dict.fromkeys(_offered(message), message)

    def _note_sent(self, sent: tuple[Message, ...]) -> None:
        shared = shared_prefix(self._messages, sent)
        gone = {id(message): message for message in self._messages[shared:]}
        for message in sent[shared:]:
            if gone.pop(id(message), None) is None:
                self._shown.update(_offered(message))
        for message in gone.values():
            self._shown.subtract(_offered(message))
        self._messages = sent


def _offered(message: Message) -> set[str]:
    return offered_by(plain_text(message))


def _page_with(wanted: str, text: str) -> str:
    start = max(text.find(wanted) - _PAGE_CHARS // 2, 0)
    return text[start : start + _PAGE_CHARS]
