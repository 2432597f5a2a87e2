"""Server-sent events, read as bytes so that an untouched event can go on exactly as it came."""

import re

from msgspec import Struct

from dsh_core.model.errors import InputError

MAX_EVENT_BYTES = 64 * 2**20
_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")
_ONE_LINE_EVENT = re.compile(rb"(?:event: \w++\n)?data: ([^\r\n]*+)\n\n").fullmatch
_BOM = b"\xef\xbb\xbf"


class ServerEvent(Struct, frozen=True, gc=False):
    raw: bytes
    """With the blank line that ends it."""
    data: bytes
    """Empty for a comment."""


class EventReader:
    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[ServerEvent]:
        """The events that `data` completes. Raises `InputError` once one outgrows the limit."""
        buffer = self._buffer
        if not buffer and (whole := _ONE_LINE_EVENT(data)):  # Nearly every read, from a live model.
            return [ServerEvent(data, whole[1])]
        if len(buffer) > self._limit:
            raise InputError(f"an event is larger than the limit of {self._limit:,} bytes")
        searched = max(0, len(buffer) - 3)
        buffer += data
        events, start = [], 0
        for end in _event_ends(buffer, searched):
            events.append(_event(bytes(buffer[start:end])))
            start = end
        del buffer[:start]
        return events

    def close(self) -> list[ServerEvent]:
        """A last event that lacks its blank line."""
        rest, self._buffer = bytes(self._buffer), bytearray()
        return [_event(rest + b"\n\n")] if rest.strip() else []


def write_event(data: bytes, name: str | None = None) -> bytes:
    """`data` is one line."""
    return (b"event: %s\n" % name.encode() if name else b"") + b"data: %s\n\n" % data


def _event_ends(buffer: bytearray, at: int) -> list[int]:
    if buffer.find(b"\r", at) >= 0:
        return [match.end() for match in _BLANK_LINE.finditer(buffer, at)]
    ends = []  # Ten times as fast as the pattern.
    while (at := buffer.find(b"\n\n", at) + 2) > 1:
        ends.append(at)
    return ends


def _event(raw: bytes) -> ServerEvent:
    lines = raw.removeprefix(_BOM).splitlines()
    values = [line[5:].removeprefix(b" ") for line in lines if line[:5] in (b"data:", b"data")]
    return ServerEvent(raw, b"\n".join(values))
