"""Finds DSH's log files and reads their lines, within limits."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from dsh_core.model.errors import InputError
from dsh_core.model.zstd import zstd

MAX_LOG_BYTES = 1 << 30
"""Decompressed."""
MAX_LINE_BYTES = 64 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_READ_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 20


def logs_under(folder: Path) -> list[Path]:
    """The log of each session in a session, project or `sessions` folder, newest first."""
    found: dict[Path, tuple[int, float, Path]] = {}
    for depth in range(3):
        for path in folder.glob("*/" * depth + "session*.jsonl*"):
            if (name := _LOG_NAME.fullmatch(path.name)) and path.is_file():
                # DSH leaves the older file behind when it converts a session.
                entry = (int(name[1] or 0), path.stat().st_mtime, path)
                found[path.parent] = max(entry, found.get(path.parent, entry))
        if folder in found:
            break
    return [entry[2] for entry in sorted(found.values(), key=lambda e: e[1:], reverse=True)]


class LogFile:
    """Opening reads it through once without parsing, so that a limit refuses it at once."""

    def __init__(self, path: Path) -> None:
        self.torn_frame = False
        self.size = 0
        """Decompressed. What a running DSH appends later is not read."""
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
