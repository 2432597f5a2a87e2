"""Reads the lines of a log, plain or zstd, within limits."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from dsh_core.model.errors import InputError
from dsh_core.model.zstd import zstd

MAX_LOG_BYTES = 1 << 30
"""Decompressed."""
MAX_LINE_BYTES = 64 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_READ_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 20


def first_lines(path: Path, count: int) -> Iterator[bytes]:
    """Without reading the rest. A line over the limit comes in pieces."""
    with path.open("rb") as raw, suppress(EOFError, zstd.ZstdError):
        file = zstd.open(raw) if raw.peek().startswith(ZSTD_MAGIC) else raw
        yield from islice(iter(partial(file.readline, MAX_LINE_BYTES), b""), count)


class LogFile:
    """Opening reads it through once without parsing, so that a limit refuses it at once."""

    def __init__(self, path: Path) -> None:
        self.torn_frame = False
        self.size = 0
        """Decompressed. What a running agent appends later is not read."""
        self._path = path
        digest, line_bytes = hashlib.sha256(), 0
        for block in self._blocks():
            self.size += len(block)
            if self.size > MAX_LOG_BYTES:
                raise InputError(f"the log is larger than the limit of {MAX_LOG_BYTES >> 20} MiB")
            end = block.find(b"\n")
            line_bytes += len(block) if end < 0 else end
            if line_bytes > MAX_LINE_BYTES:
                raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
            if end >= 0:
                line_bytes = len(block) - block.rfind(b"\n") - 1
            digest.update(block)
        self.digest = digest.digest()

    def lines(self) -> Iterator[bytes]:
        left = self.size
        unfinished: list[bytes] = []
        for block in self._blocks():
            *lines, rest = block[:left].split(b"\n")
            if lines:
                lines[0] = b"".join([*unfinished, lines[0]])
                unfinished.clear()
                yield from lines
            unfinished.append(rest)
            if (left := left - len(block)) <= 0:
                break
        yield b"".join(unfinished)

    def _blocks(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            if file.peek().startswith(ZSTD_MAGIC):
                yield from self._decompressed(file)
            else:
                yield from iter(partial(file.read, _BLOCK_BYTES), b"")

    def _decompressed(self, file: BinaryIO) -> Iterator[bytes]:
        """DSH appends a frame per write. `zstd.open` would skip a damaged one, and all after it."""
        reads = iter(partial(file.read, _READ_BYTES), b"")
        data = b""
        while data := data or next(reads, b""):
            frame = zstd.ZstdDecompressor()
            try:
                yield frame.decompress(data, _BLOCK_BYTES)
                while not frame.eof:
                    data = next(reads, b"") if frame.needs_input else b""
                    if frame.needs_input and not data:
                        self.torn_frame = True
                        return
                    yield frame.decompress(data, _BLOCK_BYTES)
            except zstd.ZstdError as error:
                if ZSTD_MAGIC in data[1:] or any(ZSTD_MAGIC in later for later in reads):
                    raise InputError(f"the log is damaged before its end: {error}") from None
                self.torn_frame = True
                return
            data = frame.unused_data
