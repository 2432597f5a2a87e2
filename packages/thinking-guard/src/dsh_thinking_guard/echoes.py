"""Recognises markup that the model copied from a tool result or a user's message."""

import re

from dsh_core import Message, shared_prefix

_HAS_MARKUP = re.compile("invoke|tool.call|TOOL_CALLS|function[=>]|functions[.]|tool.u2581call")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt]))|&(?:lt|gt|quot|amp|#x?\w{1,6});")
_LINE_NUMBERS = re.compile(r"(?m)^(?:[ \t>+-]{0,16}(?:\S{1,200}?[:-])??\d{1,9} ?[:|\t→-]){1,3}")
_PUNCTUATION = re.compile(r"[\W_]+")


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return {"n": "\n", "t": "\t"}.get(escape[2], "")


def _letters(text: str) -> str:
    """What stays the same when a tool numbers lines or escapes text, and a model undoes that."""
    return _PUNCTUATION.sub("", _LINE_NUMBERS.sub("", _ESCAPE.sub(_unescape, text)))


class Echoes:
    """Kept between steps, so that each message is read once."""

    def __init__(self) -> None:
        self._messages: tuple[Message, ...] = ()
        self._marked: list[tuple[int, str]] = []

    def holds(self, messages: tuple[Message, ...], markup: str) -> bool:
        if messages is not self._messages:
            self._catch_up(messages)
        letters = _letters(markup) if self._marked else ""
        return any(letters in text for _, text in self._marked)

    def _catch_up(self, messages: tuple[Message, ...]) -> None:
        shared = shared_prefix(self._messages, messages)
        self._marked = [entry for entry in self._marked if entry[0] < shared]
        for at, message in enumerate(messages[shared:], shared):
            if message.role in ("user", "tool") and _HAS_MARKUP.search(text := message.text):
                self._marked.append((at, _letters(text)))
        self._messages = messages
