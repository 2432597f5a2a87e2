"""Recognises a session's history where a client has pasted it into one message."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from dsh_core.engine import Entry
from dsh_core.model.messages import PROMPT_ROLES, Message

MANY_LABELS = 6
_LABEL = re.compile(r"\b(?:assistant|tool(?:[ _](?:results?|calls?|output|use))?)[\]\":>]", re.I)
_NOT_LETTERS = re.compile(r"(?:\\[nrt]|[\W_])+")
_COMPARED_CHARS = 400
"""Of each message's start. Clients cut long results, and none shorter than this."""
_FEWEST_COMPARED_CHARS = 8
_MOST_COMPARED = 200
_FEWEST_QUOTED = 3
_LONG_CHARS = 2000


class Quoted(NamedTuple):
    """What a paste has of one session."""

    texts: frozenset[str]
    is_long_run: bool
    """Enough of the session, and with few enough gaps, to be its history and not a look-alike's."""


class Paste:
    """All the text of a request. Most requests never need it read, so each part waits for use."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries

    @cached_property
    def labels(self) -> int:
        """How often it names an assistant or a tool as a speaker, up to `MANY_LABELS`."""
        return sum(1 for _ in islice(_LABEL.finditer(self._text), MANY_LABELS))

    @property
    def may_quote(self) -> bool:
        return len(self._text) >= _LONG_CHARS or self.labels > 1

    @cached_property
    def _text(self) -> str:
        return "\n".join(entry.message.text for entry in self._entries)

    @cached_property
    def _letters(self) -> str:
        return _letters(self._text)

    def quotes(self, messages: Sequence[Message]) -> Quoted:
        """Clients leave out the oldest messages or the newest, so any run of them counts."""
        spoken = (m for m in messages if m.role not in PROMPT_ROLES and not m.plugin)
        starts = dict.fromkeys(_letters(message.text[:_COMPARED_CHARS]) for message in spoken)
        texts = [text for text in starts if len(text) >= _FEWEST_COMPARED_CHARS]
        stride = len(texts) // _MOST_COMPARED + 1
        compared = [*texts[:2], *texts[2::stride]]
        found = [at for at, text in enumerate(compared) if text in self._letters]
        has_few_gaps = bool(found) and 3 * len(found) >= 2 * (found[-1] - found[0] + 1)
        # The same first steps after another task are another conversation's.
        has_other_task = found[:1] == [1]
        is_long_run = len(found) >= _FEWEST_QUOTED and has_few_gaps and not has_other_task
        return Quoted(frozenset(compared[at] for at in found), is_long_run)


def _letters(text: str) -> str:
    """Letters and digits alone, which look the same however a client quotes a text."""
    return _NOT_LETTERS.sub("", text)
