"""What a dialect is, and what its reader is given."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from dsh_core import Json
from dsh_thinking_guard.dialects.values import properties_of
from dsh_thinking_guard.markup.cursor import Cursor, Reading, Token
from dsh_thinking_guard.tool_names import declared_name

NAME = r"[\w.:-]{1,128}"
"""The name of a tool."""
_NAME = Token(r"[\w.-]{1,128}")


class Call(NamedTuple):
    name: str
    arguments: Json


UNREADABLE = Call("", {})
"""Markup that is closed and makes no sense. It names no tool, so it stays text."""

Calls: TypeAlias = Reading[tuple[Call, ...]]


@dataclass
class Source:
    """The text that is being read, and what is known about it."""

    cursor: Cursor
    tools: Mapping[str, Json]
    """The schema of each declared tool's arguments."""
    stands: bool
    """The markup stands where a call does, so it is worth waiting to see where its values end."""
    is_first: bool
    """No call came before it in this text."""
    any_opener: Token
    """Begins a call of any dialect that has markup of its own."""
    is_wrapped: bool = False
    """A wrapper has announced a call, so what follows cannot be ordinary text."""
    has_arguments: bool = False
    """Readers set it once the arguments begin. If they then fail, it was a call, and is broken."""

    def parameters(self, tool: str) -> Json:
        return properties_of(self.tools.get(declared_name(tool, self.tools)))

    def read_name(self) -> Reading[str | None]:
        """A tool's name. Without a wrapper, text waits only while it may become a declared one."""
        cursor = self.cursor
        while not (self.is_wrapped or cursor.ended) and self._ends_in_a_word():
            if not any(name.startswith(cursor.text[cursor.at :]) for name in self.tools):
                return None
            yield
        name = yield from cursor.accept(_NAME)
        return name[0] if name and (self.is_wrapped or name[0] in self.tools) else None

    def fits(self, call: Call) -> bool:
        """Without a wrapper, only the tool's schema tells a call from data that looks like one."""
        if self.is_wrapped:
            return True
        schema = self.tools.get(declared_name(call.name, self.tools))
        if schema is None:
            return False
        required = schema.get("required")
        known = properties_of(schema)
        lacks_key = isinstance(required, list) and any(
            isinstance(key, str) and key not in call.arguments for key in required
        )
        is_mostly_known = 2 * len(call.arguments.keys() & known.keys()) >= len(call.arguments)
        return not lacks_key and (is_mostly_known or "properties" not in schema)

    def _ends_in_a_word(self) -> bool:
        cursor = self.cursor
        return cursor.at == len(cursor.text) or bool(_NAME.whole.fullmatch(cursor.text, cursor.at))


class Dialect(NamedTuple):
    opener: Token
    read: Callable[[Source, re.Match[str]], Calls]
    """Reads on from the opener. Returns no calls for markup that is broken or unfinished."""
    begins: Literal["anywhere", "line", "reply"] = "anywhere"
    """Where it is looked for. Each is also read after a wrapper or another call.

    An opener for `anywhere` starts with `<`, `[` or `]`. The others are also common in ordinary
    text, which is what they are if no call can be read.
    """
