"""A client sends its whole history at every step. This spares the work on what came before.

A message is reused only where its bytes are the same, so the result is that of reading it afresh.
Requests then share these objects, and nothing may change one in place.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from dsh_core.engine import Entry
from dsh_core.model.incremental import Incremental
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.meter import shared_prefix

_SMALLEST_BYTES = 32_000
"""A smaller body is read in no time."""
_KEPT_BYTES = 8 << 20
"""Of all kept bodies together. The newest is kept whatever its size."""
_HISTORY_FIELDS = ("messages", "input")
_split = msgspec.json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None]).decode
_T = TypeVar("_T")


class _History(list[Any]):
    """The messages of a body, with what has been made of them in earlier requests."""

    def __init__(self, raws: list[Raw], size: int, last: "_History | None") -> None:
        super().__init__(last[: shared_prefix(last.raws, raws)] if last else ())
        self += map(_read, raws[len(self) :])
        self.raws: list[Raw] = raws
        self.size = size
        self.kept: dict[str, Any] = last.kept if last else {}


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
                    body[name] = list(map(_read, value))
        return body

    def _history(self, raws: list[Raw], size: int, path: str) -> _History:
        key = path, bytes(raws[1])  # The first is a system prompt, which conversations share.
        history = _History(raws, size, self._histories.get(key))
        with self._lock:
            self._histories.pop(key, None)
            total = sum(other.size for other in self._histories.values())
            while self._histories and total + size > _KEPT_BYTES:
                _, oldest = self._histories.popitem(last=False)
                total -= oldest.size
                oldest.kept.clear()  # It refers back to the history, which could then not be freed.
            self._histories[key] = history
        return history


def kept(messages: Any, name: str, make: Callable[[], _T]) -> _T:
    """An object that lasts from one request of a conversation to the next, where that pays.

    `messages` is the history as the body has it. Other conversations may share the object.
    """
    if not isinstance(messages, _History):
        return make()
    if name not in messages.kept:
        messages.kept[name] = make()
    found: _T = messages.kept[name]
    return found


def earlier_work(messages: Any, name: str) -> Incremental:
    return kept(messages, name, Incremental)


def same_as_last(messages: Any, prompt: Entry) -> Entry:
    """The last request's system prompt if that is equal, so that what was made of it is reused."""
    last: list[Entry] = kept(messages, "prompt", list)
    known = next((entry for entry in last[:] if entry == prompt), prompt)
    last[:] = [known]
    return known


def dump_body(body: Json, given: Json) -> bytes:
    """As `dump_json`, for a body that was made from the client's `given` one."""
    fields = {}
    for name, value in body.items():
        if isinstance(given.get(name), _History):
            fields[name] = earlier_work(given[name], "bytes").each(_written, value)
    if not fields:
        return dump_json(body)
    return dump_json({name: fields.get(name) or _written(value) for name, value in body.items()})


def _read(raw: Raw) -> Any:
    return load_json(bytes(raw))


def _written(value: Any) -> Raw:
    return Raw(dump_json(value))
