"""Keeps an edit of a tool result in force when a client pastes its own copy into a message.

A pasted copy may be cut, escaped or prefixed, so it is matched word by word. The removed words
may be secrets, so only a short checksum of the start of each is stored.
"""

import re
from collections.abc import Iterable, Set
from zlib import crc32

from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.messages import Message
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.memory import CORE_FORMAT, Memory
from dsh_core.storage.sessions import Stored

_RECORD = ".removed-words"
_START_CHARS = 8
_WORD = re.compile(r"(\\[nrt])|(\d{1,4}(?:[.:/-]\d{1,4}\b){1,7}|\w{3,})")
"""The first group keeps an escaped line break from joining the word after it.

Short numbers with marks between them, such as an address or a date, are one word.
"""
_BLANK = "[removed]"


def checksums_of_removed(before: str, after: str) -> set[int]:
    return set(map(_checksum, _words(before) - _words(after)))


def note_removed_words(memory: Memory, before: str, after: str) -> None:
    if checksums := checksums_of_removed(before, after):
        memory.append(Stored(CORE, _RECORD, CORE_FORMAT, dump_json(sorted(checksums))))


def stored_checksums(memory: Memory) -> set[int]:
    return {checksum for row in memory.rows(CORE, _RECORD) for checksum in load_json(row.body)}


def without_words(text: str, removed: Set[int], visible: Iterable[Message]) -> str:
    """Blank the words with those checksums, unless the model has read them elsewhere."""
    if not removed:
        return text
    known = _words("\n".join(message.all_text for message in visible))

    def blanked(match: re.Match[str]) -> str:
        word = match[2]
        return _BLANK if word and word not in known and _checksum(word) in removed else match[0]

    return _WORD.sub(blanked, text)


def _words(text: str) -> set[str]:
    return {word for _, word in _WORD.findall(text) if word}


def _checksum(word: str) -> int:
    return crc32(word[:_START_CHARS].encode("utf-8", "surrogatepass"))
