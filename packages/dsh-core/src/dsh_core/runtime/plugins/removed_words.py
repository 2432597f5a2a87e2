"""Keeps an edit of a tool result in force when a client pastes its own copy into a message.

A pasted copy may be cut, escaped or prefixed, so it is matched word by word. The removed words
may be secrets, so only a short checksum of the start of each is stored.
"""

import re
from collections.abc import Iterable
from zlib import crc32

from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.messages import Message
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.memory import CORE_FORMAT, Memory
from dsh_core.storage.sessions import Stored

_RECORD = ".removed-words"
_START_CHARS = 8
_WORD = re.compile(r"(\\[nrt])|(\w{3,})")
"""The first group keeps an escaped line break from joining the word after it."""
_BLANK = "[removed]"


def note_removed_words(memory: Memory, before: str, after: str) -> None:
    if removed := _words(before) - _words(after):
        checksums = sorted(set(map(_checksum, removed)))
        memory.append(Stored(CORE, _RECORD, CORE_FORMAT, dump_json(checksums)))


def without_removed_words(text: str, memory: Memory, visible: Iterable[Message]) -> str:
    """Blank the words that edits removed, unless the model has read them elsewhere."""
    rows = memory.rows(CORE, _RECORD)
    if not rows:
        return text
    removed = {checksum for row in rows for checksum in load_json(row.body)}
    known = _words("\n".join(message.all_text for message in visible))

    def blanked(match: re.Match[str]) -> str:
        word = match[2]
        return _BLANK if word and word not in known and _checksum(word) in removed else match[0]

    return _WORD.sub(blanked, text)


def _words(text: str) -> set[str]:
    return {word for _, word in _WORD.findall(text) if word}


def _checksum(word: str) -> int:
    return crc32(word[:_START_CHARS].encode("utf-8", "surrogatepass"))
