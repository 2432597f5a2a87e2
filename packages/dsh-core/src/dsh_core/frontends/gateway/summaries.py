"""Recognises a summary when it comes back in a history, without having stored its text."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from dsh_core.engine import Entry, digest
from dsh_core.model.messages import Message, Opaque

_FEWEST_CHARS = 32
_FEWEST_CHARS_OF_AN_ANSWER = 120
_START_CHARS = 16
_SEARCHED_ENTRIES = 64
_TRIED_PLACES = 64
_THOUGHT = re.compile(r"\A\s*<(analysis|think|thinking|scratchpad)>.*?</\1>", re.DOTALL)


class Summary(Struct, frozen=True, omit_defaults=True):
    """Enough to find its text inside another, without the white space."""

    start: str
    length: int
    digest: str
    is_answer: bool = False
    """It is the reply of an ordinary step that spoke of a summary, which is weaker evidence."""


def summary_in(reply: Message, is_answer: bool) -> Summary | None:
    """Of the part that a client keeps: what is inside `<summary>` tags, and not the thought."""
    text = _THOUGHT.sub("", _text_of(reply))
    _, opener, inside = text.partition("<summary>")
    kept = _squeezed((inside if opener else text).partition("</summary>")[0])
    if len(kept) < (_FEWEST_CHARS_OF_AN_ANSWER if is_answer else _FEWEST_CHARS):
        return None
    return Summary(kept[:_START_CHARS], len(kept), _digest(kept), is_answer)


def searchable_texts(entries: Sequence[Entry]) -> list[str]:
    """The first messages of a history, where a summary would stand, without white space."""
    first = islice(entries, _SEARCHED_ENTRIES)
    return ["" if entry.role == "tool" else _squeezed(_text_of(entry.message)) for entry in first]


def find_summary(texts: Sequence[str], summary: Summary) -> int | None:
    """The position of the text that holds it."""
    for position, text in enumerate(texts):
        at = text.find(summary.start)
        for _ in range(_TRIED_PLACES):
            if at < 0:
                break
            if _digest(text[at : at + summary.length]) == summary.digest:
                return position
            at = text.find(summary.start, at + 1)
    return None


def _text_of(message: Message) -> str:
    """A provider's own compaction puts its summary in a block of that type. OpenAI encrypts it."""
    blocks = (b for b in message.content if isinstance(b, Opaque) and b.type == "compaction")
    fields = (block.extra or {} for block in blocks)
    summary = "".join(str(f.get("content") or f.get("encrypted_content") or "") for f in fields)
    return summary or message.text


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _digest(text: str) -> str:
    return digest(text.encode("utf-8", "surrogatepass"))
