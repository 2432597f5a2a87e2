"""Opens a recording of either kind."""

from pathlib import Path

from dsh_core.formats.transcript import MAX_TRANSCRIPT_BYTES
from dsh_core.frontends.replay.from_transcript import TranscriptRecording
from dsh_core.frontends.replay.playback import Recording
from dsh_core.model.errors import InputError


def open_recording(path: Path) -> Recording:
    if path.stat().st_size > MAX_TRANSCRIPT_BYTES:
        raise InputError(f"larger than the limit of {MAX_TRANSCRIPT_BYTES >> 20} MiB")
    return TranscriptRecording(path.read_bytes())
