"""What the user has said in a session, read from its events once."""

import re
from dataclasses import dataclass

from dsh_core import Event, History, Message, mask_secrets
from dsh_summary_index.user_words.typed import expands, is_from_user, typed_text
from dsh_summary_index.user_words.wording import LONGEST_APPROVAL, is_bare_approval, rule_sentences

_DROP = "history/drop"
_SUMMARY = "compaction/summary"
_OPENING_CHARS = 16
_QUESTION = re.compile("[?？؟]")
_QUESTION_CHARS = 200
"""From the end of a reply."""
_RULE_SCAN_CHARS = 20_000
"""At each end of a message. The middle of a longer one was pasted."""


@dataclass(frozen=True, eq=False)
class Said:
    """One message of the user's."""

    seq: int
    place: float
    """Its place in the conversation. A reworded message has a later seq than its neighbours."""
    text: str
    rules: list[str]
    is_answer: bool
    """It is short, and follows a question. In any language, it may be no more than a yes."""


class Ledger:
    """Brought up to date at each compaction, from where it stopped at the last."""

    def __init__(self) -> None:
        self.answered_up_to = -1
        """The seq of the newest reply that called no tool."""
        self._said: dict[int, Said] = {}
        self._places: dict[int, float] = {}
        self._seen = 0
        self._replies = [-1, -1]
        """The seqs of the last two."""
        self._note_openings: set[str] = set()
        self._short_lived: set[int] = set()
        """The seqs of those that may have lasted for only one request."""
        self._template_follows = False
        self._was_asked = False

    def messages(self, history: History) -> list[Said]:
        """Oldest first, without bare approvals, passing notes and what was withdrawn."""
        for event in history.events[self._seen :]:
            if event.message:
                self._read_message(event, event.message)
            elif event.type == _DROP and not event.data.get("withdrawn"):
                self._read_drop(event.data["seqs"])
            elif event.type == _SUMMARY:
                self._short_lived.update(seq for seq in self._said if seq > self._replies[0])
        self._seen = len(history.events)
        standing = (said for said in self._said.values() if said.seq not in history.withdrawn)
        own = (said for said in standing if not self._is_passing_note(said))
        return sorted(own, key=lambda said: said.place)

    def _is_passing_note(self, said: Said) -> bool:
        return said.seq in self._short_lived and _opening(said.text) in self._note_openings

    def _read_message(self, event: Event, message: Message) -> None:
        if event.before is not None:
            self._places[event.seq] = self._places.get(event.before, event.before) - 0.5
        if message.role == "assistant":
            self._template_follows = False
            self._was_asked = bool(_QUESTION.search(message.text[-_QUESTION_CHARS:]))
            self._replies = [self._replies[-1], event.seq]
            if not message.tool_calls:
                self.answered_up_to = event.seq
        elif is_from_user(message):
            text = "" if self._template_follows else request_in(message)
            self._template_follows = expands(message)
            if text:
                place = self._places.get(event.seq, event.seq)
                rules = rule_sentences(_ends(text))
                is_answer = self._was_asked and len(text) <= LONGEST_APPROVAL and not rules
                self._said[event.seq] = Said(event.seq, place, text, rules, is_answer)

    def _read_drop(self, seqs: list[int]) -> None:
        """A message that lasted for one request was a passing note.

        A compaction swallows the newest note before the client can drop it, so that one is known
        only by its likeness to the others.
        """
        for seq in seqs:
            if seq in self._said and seq > self._replies[0]:
                self._short_lived.add(seq)
                self._note_openings.add(_opening(self._said[seq].text))


def request_in(message: Message) -> str:
    """The user's words in a message, with secrets masked. Empty for a bare approval."""
    text = typed_text(message) if is_from_user(message) else ""
    return "" if is_bare_approval(text) else mask_secrets(text)


def _opening(text: str) -> str:
    """Without numbers, since a note often counts something or tells the time."""
    return re.sub(r"\d+", "", text[: 4 * _OPENING_CHARS])[:_OPENING_CHARS]


def _ends(text: str) -> str:
    if len(text) <= 2 * _RULE_SCAN_CHARS:
        return text
    head = text[:_RULE_SCAN_CHARS].rpartition("\n")[0]
    tail = text[-_RULE_SCAN_CHARS:].partition("\n")[2]
    return f"{head}\n{tail}"
