"""What the Files tab lists: plugins' files, and the originals of shortened messages."""

from pathlib import Path
from typing import NamedTuple

from dsh_core.model.events import Event
from dsh_core.model.jsonio import Json, load_json
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.steps.rewrite import SHORTENED_RECORD
from dsh_core.storage.sessions import FILE_RECORD

PREVIEW_CHARS = 300


class KeptFile(NamedTuple):
    plugin: str
    path: Path

    def heading(self) -> Json:
        return {"plugin": self.plugin, "folder": self.path.parent.name, "name": self.path.name}

    def read(self, session: Session) -> str:
        return session.data.archive.read(self.path)


class ShortenedMessage(NamedTuple):
    seq: int

    def heading(self) -> Json:
        return {"name": f"seq {self.seq}"}

    def read(self, session: Session) -> str:
        event = session.history.event(self.seq)
        return event.message.all_text if event and event.message else ""


def kept_texts(session: Session) -> list[KeptFile | ShortenedMessage]:
    """Oldest first. The page asks for one by its place here, and so never chooses a path."""
    # A pruned copy has its original's id, and comes later.
    events = reversed(session.history.events)
    originals: dict[str, Event] = {event.message.id: event for event in events if event.message}
    texts: list[KeptFile | ShortenedMessage] = []
    for record in session.data.memory.records:
        if record.kind == FILE_RECORD:
            texts.append(KeptFile(record.plugin, Path(load_json(record.body))))
        elif record.kind == SHORTENED_RECORD:
            ids = (id_ for id_ in load_json(record.body) if id_ in originals)
            texts += [ShortenedMessage(originals[id_].seq) for id_ in ids]
    return list(dict.fromkeys(texts))


def content_of(
    session: Session, kept: KeptFile | ShortenedMessage, *, preview: bool = False
) -> Json:
    try:
        text = kept.read(session)
    except OSError as error:
        return {"error": f"{kept.heading()['name']}: {error.strerror}"}
    return {"text": text[:PREVIEW_CHARS] if preview else text, "size": len(text)}
