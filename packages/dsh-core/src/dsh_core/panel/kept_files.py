"""The files that plugins wrote for a session."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dsh_core.model.jsonio import Json, load_json
from dsh_core.model.messages import Message, Text
from dsh_core.panel.messages import ShownMessage
from dsh_core.panel.tool_arguments import text_arguments
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.database import as_key
from dsh_core.storage.sessions import FILE_RECORD

_DIGEST = re.compile(r"[0-9a-f]{32}")


class KeptFile(NamedTuple):
    key: str
    """The page asks for a file by this, and so never chooses a path."""
    plugin: str
    path: Path

    def heading(self) -> Json:
        return {"key": self.key, "plugin": self.plugin, "name": self.path.name}

    def content(self, session: Session) -> Json:
        try:
            return {"text": session.data.archive.read(self.path)}
        except OSError as error:
            return {"error": error.strerror, "isGone": isinstance(error, FileNotFoundError)}


def kept_files(session: Session, messages: Sequence[ShownMessage]) -> list[KeptFile]:
    """Oldest first. A file that is named for a message's text is left out: the store has that."""
    records = (record for record in session.data.memory.records if record.kind == FILE_RECORD)
    written = dict.fromkeys((record.plugin, Path(load_json(record.body))) for record in records)
    archived = (m.event.message for m in messages if m.is_shortened or m.fate == "withdrawn")
    texts = (text for message in archived if message for text in _texts(message))
    stored = set(map(_digest, texts)) if written else set()
    return [
        KeptFile(f"f{number}", plugin, path)
        for number, (plugin, path) in enumerate(written)
        if not ((digest := _DIGEST.match(path.name)) and digest[0] in stored)
    ]


def _texts(message: Message) -> set[str]:
    texts = [block.text for block in message.content if type(block) is Text]
    values = [text for call in message.tool_calls for text in text_arguments(call).values()]
    return {message.text, "\n".join(texts), message.reasoning, *values}


def _digest(text: str) -> str:
    return hashlib.sha256(as_key(text)).hexdigest()[:32]
