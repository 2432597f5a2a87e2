"""A DSH session log of format 0 to 4, as events and the streams that led to them."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dsh_core.formats.dsh_log_stream import PACKED_ROWS, chunk_from_row
from dsh_core.formats.dsh_log_upgrade import upgrade_event
from dsh_core.formats.dsh_messages import event_from_json
from dsh_core.formats.log_file import LogFile
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.errors import InputError
from dsh_core.model.events import Event, Header
from dsh_core.model.jsonio import Json, load_json

NEWEST_FORMAT = 4
_MAX_NUMBER = 1 << 47
"""Of a seq or a time. In milliseconds it is past the year 6000, and still a date."""
_ENDS_ATTEMPT = ("assistant/message", "llm/retry", "llm/retry-started", "step/end", "turn/end")


class Attempt(NamedTuple):
    """One try at a reply. If it gave a message, that event comes next."""

    chunks: list[Chunk]
    time: int


class DshLog:
    def __init__(self, path: Path) -> None:
        self.file = LogFile(path)
        self.torn_line: int | None = None
        """The number of a last line that is cut short, once `entries` has reached it."""
        self.bytes_read = 0
        self._pending: list[Chunk] = []
        self._seq = -1
        self._events = 0
        _, first = next(self._documents(), (0, None))
        if not isinstance(first, dict) or first.get("type") != "session":
            raise InputError('a DSH log begins with a whole line {"type": "session", ...}')
        self.format: int = _format(first)
        self.time = self.started = _number(first, "createdAt", 0)
        cwd, parent = first.get("cwd"), first.get("parentSession")
        self.header = Header(
            str(first.get("id", "")),
            cwd if isinstance(cwd, str) else None,
            parent if isinstance(parent, str) and first.get("origin") == "subagent" else None,
        )
        self.own_from = _number(first, "seedLength", 0)
        """The first seq that a fork did not copy from its parent."""
        if first.get("isSeeded"):
            self.own_from = self._last_fork_point()

    def entries(self) -> Iterator[Event | Attempt]:
        """Read the log, once."""
        documents = self._documents()
        next(documents)
        for number, raw in documents:
            try:
                entries = self._entries_of(raw)
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
            except KeyError as error:
                raise InputError(f"line {number}: the field {error} is missing") from None
            except (AttributeError, IndexError, TypeError, ValueError) as error:
                raise InputError(f"line {number}: the event is malformed: {error}") from None
            yield from entries
        yield from self._take_attempt()

    def _documents(self, holding: bytes = b"") -> Iterator[tuple[int, Any]]:
        self.bytes_read = 0
        broken: InputError | None = None
        for number, line in enumerate(self.file.lines(), 1):
            self.bytes_read += len(line) + 1
            line = line.removeprefix(codecs.BOM_UTF8)
            if not line or line.isspace() or holding not in line:
                continue
            if broken:
                raise InputError(f"line {self.torn_line}: {broken}")
            try:
                yield number, load_json(line)
            except InputError as error:
                if isinstance(error.__context__, RecursionError):
                    raise InputError(f"line {number}: {error}") from None
                self.torn_line, broken = number, error

    def _last_fork_point(self) -> int:
        """A fork of a fork holds its parent's mark too."""
        marks = (
            _number(raw, "seq", 0)
            for _, raw in self._documents(b"session/end-seed")
            if isinstance(raw, dict)
            and raw.get("type") == "session/end-seed"
            and isinstance(raw.get("data"), dict)
            and raw["data"].get("inherited")
        )
        return max(marks, default=0)

    def _entries_of(self, raw: Any) -> list[Event | Attempt]:
        if not isinstance(raw, dict) or not isinstance(kind := raw.get("type"), str):
            raise InputError('an event must be a JSON object with a "type"')
        if kind == "session":
            raise InputError("a second session begins here; replay one log at a time")
        self.time = raw["time"] = _number(raw, "time", self.time)
        if kind in PACKED_ROWS or kind == "assistant/chunk":
            # Up to format 1, each chunk was an event with a seq of its own.
            chunk, seqs = chunk_from_row(kind, raw["data"])
            self._pending.append(chunk)
            self._seq += seqs
            return self._take_attempt() if type(chunk) is Finish else []
        if self.format == 0:
            raw.setdefault("seq", self._seq + 1)
        if self.format < NEWEST_FORMAT:
            upgrade_event(raw)
        if kind in ("assistant/message", "assistant/attempt"):
            for row in raw["data"].get("stream") or ():
                self._pending.append(chunk_from_row(row["type"], row)[0])
        event = self._event(raw)
        ended = kind in _ENDS_ATTEMPT or kind == "assistant/attempt"
        return [*self._take_attempt(), event] if ended else [event]

    def _event(self, raw: Json) -> Event:
        if (seq := _number(raw, "seq", None)) <= self._seq:
            raise InputError(f"seq {seq} is out of order: it comes after {self._seq}")
        if (operation := raw.get("surfaceOp")) != "append" and not isinstance(
            operation, dict | None
        ):
            raise InputError(f'"surfaceOp" must be "append" or a range, not {operation!r:.40}')
        # Ranges are expanded, so a short line could otherwise ask for any amount of memory.
        ranges = (item for item in raw.get("sourceEventSeqs") or () if isinstance(item, list))
        if sum(abs(last - first) for first, last in ranges) > self._events:
            raise InputError("the event names more source events than came before it")
        self._seq, self._events = seq, self._events + 1
        event = event_from_json(raw)
        if event.type == "compaction/summary":
            for key in ("summary", "shadowedSeqs"):
                if not isinstance(event.data.get(key), list):
                    raise InputError(f'a compaction needs the list "{key}"')
        return event

    def _take_attempt(self) -> list[Event | Attempt]:
        chunks, self._pending = self._pending, []
        return [Attempt(chunks, self.time)] if chunks else []


def _format(header: Json) -> int:
    version = _number(header, "version", None)
    if version > NEWEST_FORMAT:
        raise InputError(
            f"the log has format {version}, from a newer DSH; this release reads formats 0 to "
            f"{NEWEST_FORMAT}. Upgrade dsh-core."
        )
    return version


def _number(raw: Json, key: str, default: int | None) -> int:
    value = raw.get(key, default)
    if type(value) is not int or not 0 <= value < _MAX_NUMBER:
        raise InputError(f'"{key}" must be a whole number from 0 to 2^47, not {value!r:.40}')
    return value
