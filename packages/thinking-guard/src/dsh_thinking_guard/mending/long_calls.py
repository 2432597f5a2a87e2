"""Follows a long call's arguments, to tell how far they can be sent on before the call ends."""

import re
from collections.abc import Collection

_IN_STRING = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_OUTSIDE = re.compile(r'[\s:\d.eE+-]++|true|false|null|,(?=\s*+[^\s}\]])|["{}\[\]]')
_NEXT_VALUE = r"</[^<>]{1,80}>(?:\\n| ){0,8}<[^<>]{0,20}(?:parameter|arg_key)"
_OVERLAP = 200
"""No token or sign is longer, so one that a piece cuts in two is whole with the next piece."""


class Lookout:
    """It only decides what waits. What is mended is decided on the whole text."""

    def __init__(self, keys_without_strings: Collection[str]) -> None:
        signs = [rf'"{re.escape(key)}"\s*+:\s*+"' for key in keys_without_strings]
        self._sign = re.compile("|".join([_NEXT_VALUE, *signs]))
        self._is_sound = True
        self._recent = ""
        self._unread = ""
        self._in_string = False
        self._depth = 0

    def read(self, piece: str) -> bool:
        """Whether all so far, but for its very end, is free of anything that may be mended."""
        if not self._is_sound:
            return False
        self._recent = self._recent[-_OVERLAP:] + piece
        text = self._unread + piece
        self._unread = text[self._skip_json(text) :]
        self._is_sound = len(self._unread) < _OVERLAP and not self._sign.search(self._recent)
        return self._is_sound

    def _skip_json(self, text: str) -> int:
        at = 0
        while found := (_IN_STRING if self._in_string else _OUTSIDE).match(text, at):
            token = found[0]
            at = found.end()
            if self._in_string:
                if not text.startswith('"', at):
                    break
                self._in_string = False
                at += 1
            elif token in ("{", "["):
                self._depth += 1
            elif token in ("}", "]") and self._depth > 1:
                self._depth -= 1
            elif token in ("}", "]") or not (self._depth or token.isspace()):
                return found.start()
            else:
                self._in_string = token == '"'
        return at
