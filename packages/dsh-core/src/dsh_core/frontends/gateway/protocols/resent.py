"""A client sends its whole history at every step. This spares the work on what came before.

A message is reused only where its bytes are the same, so the result is that of reading it afresh.
Requests then share these objects, and nothing may change one in place.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from dsh_core.engine import Entry, Outgoing
from dsh_core.model.jsonio import Json, load_json

_SMALLEST_BYTES = 32_000
"""A smaller body is read in no time."""
_KEPT_BYTES = 8 << 20
"""Of all kept bodies together. The newest is kept whatever its size."""
_HISTORY_FIELDS = ("messages", "input")
_split = msgspec.json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None]).decode
_T = TypeVar("_T")


@dataclass(slots=True)
class _Item:
    value: Any
    entries: list[Entry] | None = None


class _History(list[Any]):
    """The messages of a body, with what has been made of them."""

    def __init__(self, raws: list[Raw], size: int, last: "_History | None") -> None:
        self.raws = raws
        self.size = size
        self.written: dict[int, tuple[Outgoing, Any]] = last.written if last else {}
        known = zip(raws, last.raws, last.items, strict=False) if last else ()
        self.items: list[_Item] = [item if raw == old else _read(raw) for raw, old, item in known]
        self.items += map(_read, raws[len(self.items) :])
        super().__init__([item.value for item in self.items])


class RecentBodies:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._histories: OrderedDict[tuple[str, bytes], _History] = OrderedDict()
        self._lock = threading.Lock()

    def load(self, data: bytes, path: str) -> Any:
        """As `load_json`. `path` keeps apart the protocols, which read a message differently."""
        if len(data) < _SMALLEST_BYTES:
            return load_json(data)
        try:
            body: Json = _split(data)
        except (ValueError, RecursionError):
            return load_json(data)
        for name, value in body.items():
            if isinstance(value, list):
                if name in _HISTORY_FIELDS and len(value) > 1:
                    body[name] = self._history(value, len(data), path)
                else:
                    body[name] = [_read(raw).value for raw in value]
        return body

    def _history(self, raws: list[Raw], size: int, path: str) -> _History:
        key = path, bytes(raws[1])  # The first is a system prompt, which conversations share.
        history = _History(raws, size, self._histories.get(key))
        with self._lock:
            self._histories.pop(key, None)
            kept = sum(other.size for other in self._histories.values())
            while self._histories and kept + size > _KEPT_BYTES:
                kept -= self._histories.popitem(last=False)[1].size
            self._histories[key] = history
        return history


def entries_of(messages: Iterable[Json], read: Callable[[Json], Iterable[Entry]]) -> list[Entry]:
    """All that `read` gives for the `messages` of a body."""
    if not isinstance(messages, _History):
        return [entry for message in messages for entry in read(message)]
    entries = []
    for item in messages.items:
        if item.entries is None:
            item.entries = list(read(item.value))
        entries += item.entries
    return entries


def each_written(
    messages: Iterable[Json], rows: Sequence[Outgoing], write: Callable[[Outgoing], _T]
) -> list[_T]:
    """`write` for each row of a request, whose body had `messages`."""
    if not isinstance(messages, _History):
        return list(map(write, rows))
    written = {}
    results = []
    for row in rows:
        if row.unchanged:
            results.append(write(row))
            continue
        known = messages.written.get(id(row.message))
        if known is None or known[0].entry is not row.entry:
            known = row, write(row)  # The row keeps the message alive, and so its id.
        written[id(row.message)] = known
        results.append(known[1])
    messages.written = written
    return results


def _read(raw: Raw) -> _Item:
    return _Item(load_json(bytes(raw)))
