"""New ids for calls whose id is empty or taken. The same history always gets the same ones."""

import hashlib
import re

from dsh_core import ToolCall

_KIMI_ID = re.compile(r"functions\.[^:]+:\d+")


class CallIds:
    """The ids of a history's calls, in order."""

    def __init__(self) -> None:
        self._first_use: dict[str, int] = {}
        self._ids: list[str] = []

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._first_use

    def add(self, call_id: str) -> None:
        self._first_use.setdefault(call_id, len(self._ids))
        self._ids.append(call_id)

    def keep_first(self, count: int) -> None:
        while len(self._ids) > count:
            call_id = self._ids.pop()
            if self._first_use[call_id] == len(self._ids):
                del self._first_use[call_id]

    def unused(self, call: ToolCall) -> str:
        number = len(self._ids)
        while (new := _numbered(call, number)) in self:
            number += 1
        return new


def _numbered(call: ToolCall, number: int) -> str:
    if _KIMI_ID.fullmatch(call.id):  # Kimi gives empty replies after ids of any other form.
        return f"functions.{call.name}:{number}"
    # Nine letters and digits: the one form that every other provider takes.
    return hashlib.sha256(f"mended call {number}".encode()).hexdigest()[:9]
