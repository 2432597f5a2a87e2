"""The recorded edits of a session's messages. They are made again in every later request."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, TypedDict

from dsh_core import Message
from dsh_longtask_guard.context_size.parts import WHOLE_TEXT, Part
from dsh_longtask_guard.shelf import Entry, archive_entry, digest_of
from dsh_longtask_guard.state import GuardContext

FORMAT_VERSION = 2
THINKING = "thinking"
"""The key of a reply's signed thinking."""

Form: TypeAlias = Literal["stub", "ends", "trimmed", "thinking"]


class Stub(Entry):
    """A record of the kind `archive`: one text that requests no longer show whole."""

    message: str
    call: str | None
    part: str
    form: Form
    """`ends` keeps the first and last lines, and `trimmed` is worked out for each request."""
    text: str
    """What is shown in the part's place, for the forms `stub` and `ends`."""


class LeftOut(TypedDict):
    """A record of the kind `left-out`: an image, or a reply's thinking."""

    message: str
    part: str


def upgrade(version: int, kind: str, value: Any) -> Any:
    """The first format had stubs only for the whole text of a message."""
    return value | {"part": WHOLE_TEXT, "form": "stub"} if kind == "archive" else value


class Stubs:
    """An index of the records."""

    def __init__(self, ctx: GuardContext) -> None:
        self._by_message: dict[str, list[Stub]] = {}
        self._digests: dict[str, str] = {}
        self._left_out: dict[str, set[str]] = {}
        for stub in ctx.records.read("archive"):
            self._index(stub)
        for record in ctx.records.read("left-out"):
            self._left_out.setdefault(record["message"], set()).add(record["part"])

    def new_entry(self, ctx: GuardContext, text: str, about: str) -> Entry:
        """Make `text` durable under an id that no other text has, or raise `OSError`."""
        entry = archive_entry(ctx, text, about)
        if self._digests.setdefault(entry["id"], entry["digest"]) != entry["digest"]:
            entry["id"] = entry["digest"]
        return entry

    def record(self, ctx: GuardContext, stubs: Iterable[Stub]) -> None:
        for stub in stubs:
            ctx.records.append("archive", stub)
            self._index(stub)

    def leave_out(self, ctx: GuardContext, message: Message, key: str) -> None:
        ctx.records.append("left-out", LeftOut(message=message.id, part=key))
        self._left_out.setdefault(message.id, set()).add(key)

    def is_left_out(self, message: Message, key: str) -> bool:
        return key in self._left_out.get(message.id, ())

    def of_whole_text(self, message: Message) -> bool:
        """Whether one stub stands for all the text blocks of `message`."""
        return any(stub["part"] == WHOLE_TEXT for stub in self._by_message.get(message.id, ()))

    def find(self, message: Message, part: Part) -> Stub | None:
        """The part's newest record, or the stub of the longer result that DSH pruned into it."""
        for stub in reversed(self._by_message.get(message.id, ())):
            if stub["part"] != part.key:
                continue
            same_call = stub["call"] is not None and stub["call"] == message.tool_call_id
            was_pruned = same_call and len(part.text) < stub["size"]
            if was_pruned and stub["form"] != "trimmed":
                return stub
            if len(part.text) == stub["size"] and digest_of(part.text) == stub["digest"]:
                return stub
        return None

    def _index(self, stub: Stub) -> None:
        self._by_message.setdefault(stub["message"], []).append(stub)
        self._digests[stub["id"]] = stub["digest"]


def new_stub(entry: Entry, message: Message, key: str, form: Form, text: str = "") -> Stub:
    return Stub(
        **entry, message=message.id, call=message.tool_call_id, part=key, form=form, text=text
    )
