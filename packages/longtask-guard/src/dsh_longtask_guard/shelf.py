"""The texts that this session keeps in files. Tools reach these and nothing else."""

import hashlib
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

from dsh_core import Message, Text
from dsh_longtask_guard.state import GuardContext

Kind: TypeAlias = Literal["archive", "reasoning", "handoff"]
_KINDS: tuple[Kind, ...] = ("archive", "reasoning", "handoff")
ID_CHARS = 8


class Entry(TypedDict):
    id: str
    """The start of the digest."""
    digest: str
    path: str
    size: int
    about: str
    time: float


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def text_of(message: Message) -> str:
    """As `Message.text`, but separate blocks do not run into each other."""
    return "\n".join([block.text for block in message.content if type(block) is Text])


def timestamp(seconds: float) -> str:
    """In UTC, and fit for a file name on any system."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H-%M-%SZ")


def write_entry(ctx: GuardContext, folder: str, name: str, text: str, about: str) -> Entry:
    """Make `text` durable, or raise `OSError`. In `name`, `{}` stands for the text's digest."""
    digest = digest_of(text)
    try:
        path = ctx.files.write(folder, name.format(digest), text)
    except FileExistsError:
        # Something, such as a formatter, has edited an earlier copy. That file is not ours now.
        path = ctx.files.write(folder, name.format(f"{digest}-{ctx.session.next_seq}"), text)
    return Entry(
        id=digest[:ID_CHARS],
        digest=digest,
        path=str(path),
        size=len(text),
        about=about,
        time=ctx.now,
    )


class Shelf:
    """Reads entries back, for the length of one tool call."""

    def __init__(self, ctx: GuardContext) -> None:
        self._ctx = ctx

    def entries(self, *kinds: Kind) -> list[Entry]:
        """Newest first, and each text once."""
        found: list[Entry] = [e for kind in kinds or _KINDS for e in self._ctx.records.read(kind)]
        by_digest = {entry["digest"]: entry for entry in sorted(found, key=lambda e: e["time"])}
        return list(reversed(by_digest.values()))

    def find(self, name: str, *kinds: Kind) -> Entry | None:
        """By id, file name or path. `name` is only compared, never opened."""
        wanted = name.strip().lower()
        for entry in reversed(self.entries(*kinds)):
            path = entry["path"].lower()
            if wanted in (entry["id"], path) or wanted == Path(path).name:
                return entry
        return None

    def text(self, entry: Entry) -> str | None:
        """From its file or, since `git clean` removes those, from the session's own log."""
        try:
            text = self._ctx.files.read(entry["path"])
        except OSError:
            pass
        else:
            if digest_of(text) == entry["digest"]:
                return text
        logged = self._logged_by_size.get(entry["size"], ())
        return next((text for text in logged if digest_of(text) == entry["digest"]), None)

    @cached_property
    def _logged_by_size(self) -> dict[int, list[str]]:
        by_size: dict[int, list[str]] = {}
        for event in self._ctx.session.events:
            if event.message:
                for text in (text_of(event.message), event.message.reasoning):
                    by_size.setdefault(len(text), []).append(text)
        return by_size
