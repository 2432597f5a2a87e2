"""Recognises markup that the model copied from something it was given, or had written to a tool."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from dsh_core import Message, Request, shared_prefix

_ESCAPE = re.compile(r"(?<!\\)\\+(?:u([0-9a-fA-F]{4})|([nrt]))|&(?:lt|gt|quot|amp|#x?\w{1,6});")
_LINE_NUMBERS = re.compile(r"(?m)^(?:[ \t>+-]{0,16}(?:\S{1,200}?[:-])??\d{1,9} ?[:|\t→-]){1,3}")
# Some marks stay, or `bash(command="ls")` would be a copy of "the bash command ls".
_PUNCTUATION = re.compile(r"(?:[^\w=({]|_)+")
_WORD = re.compile(r"[A-Za-z]{3,}")
_PROBES = 8


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return chr(int(escape[1], 16))
    return {"n": "\n", "t": "\t"}.get(escape[2], "")


def _plain(text: str) -> str:
    return _LINE_NUMBERS.sub("", _ESCAPE.sub(_unescape, text))


class _Original:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def letters(self) -> str:
        """What stays the same when a tool numbers or escapes lines, and a model undoes that."""
        return _PUNCTUATION.sub("", _plain(self.text))


class Originals:
    """Kept between steps, so that each message is prepared once."""

    def __init__(self) -> None:
        self._request: Request | None = None
        self._messages: tuple[Message, ...] = ()
        self._of_messages: list[list[_Original]] = []
        self._of_prompt: dict[str, _Original] = {}

    def mention(self, request: Request, marker: str) -> bool:
        return any(marker in original.text for original in self._all(request))

    def hold(self, request: Request, markup: str) -> bool:
        return _is_in(markup, self._all(request))

    def _all(self, request: Request) -> Iterator[_Original]:
        if request is not self._request:
            self._catch_up(request)
        yield from self._of_prompt.values()
        for originals in self._of_messages:
            yield from originals

    def _catch_up(self, request: Request) -> None:
        shared = shared_prefix(self._messages, request.messages)
        self._of_messages[shared:] = map(_originals_in, request.messages[shared:])
        texts = [tool.description for tool in request.tools]
        self._of_prompt = {text: self._of_prompt.get(text) or _Original(text) for text in texts}
        self._messages = request.messages
        self._request = request


def is_copied_in(markup: str, texts: Iterable[str]) -> bool:
    """For texts that no request has yet."""
    return _is_in(markup, map(_Original, texts))


def _is_in(markup: str, originals: Iterable[_Original]) -> bool:
    plain = _plain(markup)
    letters = _PUNCTUATION.sub("", plain)
    # Few texts have the markup's longest words, and only those are worth preparing.
    probes = sorted(set(_WORD.findall(plain)), key=len, reverse=True)[:_PROBES]
    return any(
        all(map(original.text.__contains__, probes)) and letters in original.letters
        for original in originals
    )


def _originals_in(message: Message) -> list[_Original]:
    """A reply's text is none: a model whose call stayed text may well write it again."""
    if message.role == "assistant":
        return [_Original(call.arguments) for call in message.tool_calls]
    return [_Original(message.text)]
