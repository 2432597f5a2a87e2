"""The texts that this session has put aside. Tools reach these and nothing else."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NotRequired, TypeAlias, TypedDict

from dsh_core import InputError, Message, Text, load_json
from dsh_longtask_guard.state import GuardContext

Kind: TypeAlias = Literal["archive", "reasoning", "handoff"]
_KINDS: tuple[Kind, ...] = ("archive", "reasoning", "handoff")
ID_CHARS = 8


class Entry(TypedDict):
    id: str
    """The start of the digest."""
    digest: str
    path: str
    """Empty for a text that has no file."""
    size: int
    about: str
    time: float
    whole: NotRequired[str]
    """The text itself, where it has no file and the session's log lacks it."""


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def text_of(message: Message) -> str:
    """As `Message.text`, but separate blocks do not run into each other."""
    return "\n".join([block.text for block in message.content if type(block) is Text])


def timestamp(seconds: float) -> str:
    """In UTC, and fit for a file name on any system."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H-%M-%SZ")


def archive_entry(ctx: GuardContext, text: str, about: str) -> Entry:
    """Make a text durable before a stub takes its place, or raise `OSError`.

    The store holds every message, so it needs no file unless the user has set a folder.
    """
    if ctx.settings.archive_dir:
        return write_entry(ctx, ctx.settings.archive_dir, "{}.txt", text, about)
    ctx.save_history()
    entry = _entry(ctx, text, about, "")
    if text not in logged_texts(ctx, len(text)):  # An earlier plugin has edited the message.
        entry["whole"] = text
    return entry


def write_entry(ctx: GuardContext, folder: str | None, name: str, text: str, about: str) -> Entry:
    """Write `text` to a file, or raise `OSError`. In `name`, `{}` stands for the text's digest."""
    digest = digest_of(text)
    try:
        path = ctx.files.write(folder, name.format(digest), text)
    except FileExistsError:
        # Something, such as a formatter, has edited an earlier copy. That file is not ours now.
        path = ctx.files.write(folder, name.format(f"{digest}-{ctx.session.next_seq}"), text)
    return _entry(ctx, text, about, str(path))


def _entry(ctx: GuardContext, text: str, about: str, path: str) -> Entry:
    digest = digest_of(text)
    return Entry(
        id=digest[:ID_CHARS], digest=digest, path=path, size=len(text), about=about, time=ctx.now
    )


def logged_texts(ctx: GuardContext, size: int) -> list[str]:
    """Those of this length among the log's texts, reasoning and values of calls."""
    seen, by_size = ctx.cache.get("logged", (0, {}))
    events = ctx.session.events
    for message in filter(None, (event.message for event in events[seen:])):
        for text in _texts_in(message):
            by_size.setdefault(len(text), []).append(text)
    ctx.cache["logged"] = (len(events), by_size)
    texts: list[str] = by_size.get(size, [])
    return texts


def _texts_in(message: Message) -> Iterator[str]:
    yield text_of(message)
    yield message.reasoning
    yield from (block.text for block in message.content if type(block) is Text)
    for call in message.tool_calls:
        yield call.arguments
        with suppress(InputError, RecursionError):
            yield from _strings_in(load_json(call.arguments))


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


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
            if wanted and wanted in (entry["id"], path, Path(path).name):
                return entry
        return None

    def text(self, entry: Entry) -> str | None:
        """From the session's log, and else from its file, which `git clean` may have removed."""
        if "whole" in entry:
            return entry["whole"]
        texts = logged_texts(self._ctx, entry["size"])
        logged = next((text for text in texts if digest_of(text) == entry["digest"]), None)
        if logged is not None or not entry["path"]:
            return logged
        try:
            text = self._ctx.files.read(entry["path"])
        except OSError:
            return None
        return text if digest_of(text) == entry["digest"] else None
