"""A client sends its whole history at every step. This spares the work on what came before.

A message is reused only where its bytes are the same, so the result is that of reading it afresh.
Requests then share these objects, and nothing may change one in place.
"""

import re
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import Raw

from dsh_core.engine import Entry
from dsh_core.model.incremental import Incremental
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.meter import shared_prefix

_KEPT_BODIES = 32
_KEPT_BYTES = 8 << 20
"""Of all kept bodies together. The newest is kept whatever its size."""
_HISTORY_FIELDS = ("messages", "input")
_CHANGED_AT_THE_END = (0, 2, 8)
"""How many of the last messages may differ in the next body, as when a cache marker moves on."""
_STAND_IN = f'"{secrets.token_hex(8)}"'.encode()
_SEPARATOR = re.compile(rb"[\s,]*")
_split = msgspec.json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None]).decode
_T = TypeVar("_T")
_Key: TypeAlias = tuple[str, bytes]
"""The path, and the second message."""


class _History(list[Any]):
    """The messages of the body `data`, with what has been made of them in earlier requests.

    The first `known` are those of `last`, and `raws` are the others.
    """

    def __init__(self, data: bytes, last: "_History | None", known: int, raws: list[Raw]) -> None:
        super().__init__(last[:known] if last else ())
        self += map(_read, raws)
        self.data = data
        self.kept: dict[str, Any] = last.kept if last else {}
        self.offsets: list[int] = []
        """Where in `data` the first message begins, and where each one ends."""

    def locate(self, offsets: list[int], raws: list[Raw]) -> None:
        """`offsets` go as far as the message before `raws`."""
        for raw in raws:
            separator = _SEPARATOR.match(self.data, offsets[-1])
            start = separator.end() if separator else 0
            if not self.data.startswith(raw, start):
                return  # Another field holds the first message too.
            offsets.append(start + len(raw))
        self.offsets = offsets

    def shared_with(self, data: bytes) -> int:
        """Up to how many messages `data` begins with the same bytes, if that is nearly all."""
        counts = (len(self.offsets) - 1 - changed for changed in _CHANGED_AT_THE_END)
        view = memoryview(self.data)
        return next((n for n in counts if n > 1 and data.startswith(view[: self.offsets[n]])), 0)


class RecentBodies:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._histories: OrderedDict[_Key, _History] = OrderedDict()
        self._lock = threading.Lock()

    def load(self, data: bytes, path: str) -> Any:
        """As `load_json`. `path` keeps apart the protocols, which read a message differently."""
        with suppress(ValueError, RecursionError):
            body = self._going_on(data, path) or self._whole(data, path)
            return {name: _value(value) for name, value in body.items()}
        return load_json(data)

    def _going_on(self, data: bytes, path: str) -> Json | None:
        """For a body that begins as a recent one did. What they share is not even scanned."""
        with self._lock:
            recent = [pair for pair in reversed(self._histories.items()) if pair[0][0] == path]
        for key, last in recent:
            if known := last.shared_with(data):
                offsets = last.offsets[: known + 1]
                body: Json = _split(data[: offsets[0]] + _STAND_IN + data[offsets[-1] :])
                name = _history_field(body)
                # Anywhere else, it would show that the offsets are not those of the history.
                if name and bytes(body[name][0]) == _STAND_IN:
                    history = _History(data, last, known, body[name][1:])
                    history.locate(offsets, body[name][1:])
                    return body | {name: self._keep(key, history)}
        return None

    def _whole(self, data: bytes, path: str) -> Json:
        body: Json = _split(data)
        name = _history_field(body)
        if name is None or len(raws := body[name]) < 2:
            return body
        key = path, bytes(raws[1])  # The first is a system prompt, which conversations share.
        last = self._histories.get(key)
        before: Json = _split(last.data) if last else {}
        known = shared_prefix(before[name], raws) if name == _history_field(before) else 0
        history = _History(data, last, known, raws[known:])
        history.locate([data.find(raws[0])], raws)
        return body | {name: self._keep(key, history)}

    def _keep(self, key: _Key, history: _History) -> _History:
        with self._lock:
            self._histories.pop(key, None)
            total = len(history.data) + sum(len(other.data) for other in self._histories.values())
            while self._histories and (total > _KEPT_BYTES or len(self._histories) >= _KEPT_BODIES):
                _, oldest = self._histories.popitem(last=False)
                total -= len(oldest.data)
                oldest.kept.clear()  # It refers back to the history, which could then not be freed.
            self._histories[key] = history
        return history


def kept(messages: Any, name: str, make: Callable[[], _T]) -> _T:
    """An object that lasts from one request of a conversation to the next.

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


def _history_field(body: Json) -> str | None:
    lists = (name for name in _HISTORY_FIELDS if isinstance(body.get(name), list) and body[name])
    return next(lists, None)


def _value(field: Any) -> Any:
    return list(map(_read, field)) if type(field) is list else field


def _read(raw: Raw) -> Any:
    return load_json(bytes(raw))


def _written(value: Any) -> Raw:
    return Raw(dump_json(value))
