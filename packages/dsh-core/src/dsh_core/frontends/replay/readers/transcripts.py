"""Transcripts: one JSON document of OpenAI chat messages."""

import hashlib
from typing import Any

from dsh_core.formats.transcript import transcript_from_json
from dsh_core.frontends.replay.from_transcript import Origin, TranscriptRecording

NAME = "transcript"
NEXT_COMMAND = "dsh-plugins run -- COMMAND"


def is_transcript(document: Any) -> bool:
    """Whether it is meant as one. It may still be wrong."""
    messages = document.get("messages") if isinstance(document, dict) else document
    if not isinstance(messages, list):
        return False
    return not messages or any(isinstance(raw, dict) and "role" in raw for raw in messages)


def read_transcript(document: Any, data: bytes, written: float) -> TranscriptRecording:
    """`written` dates a transcript that has no times."""
    digest = hashlib.sha256(data).digest()
    transcript = transcript_from_json(document)
    agent = document.get("agent") if isinstance(document, dict) else None
    origin = Origin(agent if isinstance(agent, str) else "", needs_gateway=False)
    return TranscriptRecording(transcript, digest, written, origin)
