"""Finds and opens a recording of either kind."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsh_core.engine import dsh_home
from dsh_core.formats.dsh_log import looks_like_log
from dsh_core.formats.dsh_log_file import logs_under
from dsh_core.formats.transcript import MAX_TRANSCRIPT_BYTES
from dsh_core.frontends.replay.from_log import LogRecording
from dsh_core.frontends.replay.from_transcript import TranscriptRecording
from dsh_core.frontends.replay.playback import Recording
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json


def recent_logs(folder: Path | None) -> list[Path]:
    """Newest first, and never empty. Without a folder, those of the DSH at `$DSH_HOME`."""
    root = folder or dsh_home()
    if logs := logs_under(root / "sessions") or logs_under(root):
        return logs
    hint = "" if folder else "; name a path, set DSH_HOME, or try `dsh-plugins replay --example`"
    raise InputError(f"no DSH session log is under {root}{hint}")


def recording_file(path: Path | None) -> Path:
    return recent_logs(path)[0] if path is None or path.is_dir() else path


def open_recording(path: Path) -> Recording:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("not a regular file; a recording is read twice, so save a pipe to a file")
    if not status.st_size:
        raise InputError("the file is empty")
    if looks_like_log(path):
        return LogRecording(path)
    if status.st_size > MAX_TRANSCRIPT_BYTES:
        raise InputError(f"larger than a transcript's limit of {MAX_TRANSCRIPT_BYTES >> 20} MiB")
    data = path.read_bytes()
    try:
        document = load_json(data)
    except InputError as error:
        raise InputError(f"neither a DSH log in UTF-8 nor a transcript: {error}") from None
    return TranscriptRecording(document, data)


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    """Name the recording in whatever goes wrong while it is read."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except RecursionError:  # Shallow enough to parse, and too deep to write again.
        raise InputError(f"{name}: the JSON is nested too deeply") from None
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to replay it") from None
