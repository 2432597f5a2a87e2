"""Tells a recording's format, and opens it with its reader."""

import codecs
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsh_core.formats.log_file import ZSTD_MAGIC, first_lines
from dsh_core.formats.transcript import MAX_TRANSCRIPT_BYTES, TRANSCRIPT_SHAPE
from dsh_core.frontends.replay.playback import Recording
from dsh_core.frontends.replay.readers import claude_code, codex, dsh, opencode, pi, transcripts
from dsh_core.frontends.replay.readers.reader import Log, Reader, log_in_file
from dsh_core.model.errors import InputError, UnknownFormatError
from dsh_core.model.jsonio import load_json

READERS = (dsh.READER, claude_code.READER, codex.READER, opencode.READER, pi.READER)
_UNKNOWN = "unknown format, neither an agent's log nor a transcript"
_SNIFFED_LINES = 20
_CHATTER_BYTES = 1 << 16
_EXPORT_START = re.compile(rb'\{\s*"info"\s*:')


def open_recording(source: Log | Path) -> Recording:
    log = source if isinstance(source, Log) else log_in_file(source)
    if log.session:
        return opencode.READER.read(log)
    if not stat.S_ISREG(log.path.stat().st_mode):
        raise InputError("not a regular file; a recording is read twice, so save a pipe to a file")
    if not log.size:
        raise UnknownFormatError("the file is empty")
    reader = _reader_of_rows(log.path)
    return reader.read(log) if reader else _open_document(log)


def reader_called(name: str) -> Reader | None:
    """By its agent's name or command, however that is spelled."""
    name = name.strip().lower().replace("-", " ").replace("_", " ")
    return next((r for r in READERS if name in (r.name, r.agent.lower())), None)


def reader_name(agent: str) -> str:
    """What `--agent` calls an agent."""
    reader = reader_called(agent)
    return reader.name if reader else transcripts.NAME


def next_command(agent: str) -> str:
    reader = reader_called(agent)
    return reader.next_command if reader else transcripts.NEXT_COMMAND


def _reader_of_rows(path: Path) -> Reader | None:
    for line in first_lines(path, _SNIFFED_LINES):
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        if not line.startswith(b"{"):
            continue
        with suppress(InputError):
            row = load_json(line)
            if "messages" in row:
                break
            for reader in READERS:
                if reader.sniff(row):
                    return reader
    with path.open("rb") as file:
        is_dsh = file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC and path.suffix == ".zstd"
    return dsh.READER if is_dsh else None  # Its reader says what is wrong with it.


def _open_document(log: Log) -> Recording:
    if log.size > MAX_TRANSCRIPT_BYTES:
        raise InputError(f"larger than a transcript's limit of {MAX_TRANSCRIPT_BYTES >> 20} MiB")
    data = log.path.read_bytes()
    try:
        document = load_json(data)
    except InputError as error:
        document = _among_chatter(data)
        if not opencode.is_export(document):
            raise UnknownFormatError(f"{_UNKNOWN} ({error})") from None
    if opencode.is_export(document):
        return opencode.read_export(document, log)
    if not transcripts.is_transcript(document):
        raise UnknownFormatError(f"unknown format; {TRANSCRIPT_SHAPE}")
    return transcripts.read_transcript(document, data, log.changed)


def _among_chatter(data: bytes) -> object:
    """An export among the lines that opencode and its plugins print."""
    start = _EXPORT_START.search(data, 0, _CHATTER_BYTES)
    with suppress(InputError):
        return load_json(data[start.start() : data.rfind(b"}") + 1]) if start else None
    return None


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Name the recording in whatever goes wrong while it is read."""
    try:
        yield
    except InputError as error:
        kind = UnknownFormatError if isinstance(error, UnknownFormatError) else InputError
        raise kind(f"{name}: {error}") from None
    except RecursionError:  # Shallow enough to parse, and too deep to write again.
        raise InputError(f"{name}: the JSON is nested too deeply") from None
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to replay it") from None
