"""The line that stands for an archived message. Once recorded, it never changes."""

import re
from collections.abc import Iterable

from dsh_core import Message, clip
from dsh_longtask_guard.shelf import ID_CHARS, Entry, digest_of, text_of
from dsh_longtask_guard.texts import MARKER, READ_TOOL

STUB_CHARS = 140
_LABEL_CHARS = 32
_FEWEST_SHOWN = 12
_MAYBE_SECRET = re.compile(
    r"=|://| -[pu]|(?i:pass|pwd|secret|token|key|auth|bearer|cookie|credential|密[码钥])"
    r"|(?<![A-Za-z\d])(?:[A-Za-z]*+\d++[A-Za-z]|[A-Za-z]++\d|[A-Za-z]{16}|\d{6})"
)
"""Where a stub's first words stop: at what may introduce a credential, or is no plain word."""


class Stub(Entry):
    message: str
    call: str | None
    text: str


def describe(message: Message, tool: str, text: str) -> str:
    """Whose text it was, and its first words, as far as they fit in a stub."""
    label = "your text"
    if message.role == "tool":
        label = f"{clip(tool or 'tool', _LABEL_CHARS)} {'error' if message.is_error else 'result'}"
    # A short message is not worth a long stub.
    room = min(STUB_CHARS - stub_size(f"{label}: …", len(text)), len(text) // 24)
    start = " ".join(text[: 4 * STUB_CHARS].split())
    if risk := _MAYBE_SECRET.search(start, 0, STUB_CHARS):
        room = min(room, risk.start())
    return f"{label}: {start[:room].rstrip()}…" if start and room >= _FEWEST_SHOWN else label


def stub_size(about: str, size: int) -> int:
    return len(_stub_text(about, size, "")) + ID_CHARS


def _stub_text(about: str, size: int, entry_id: str) -> str:
    return f"{MARKER} {about} ({size} chars; {READ_TOOL} id={entry_id})"


class Stubs:
    """An index of the recorded stubs."""

    def __init__(self, recorded: Iterable[Stub]) -> None:
        self._by_message: dict[str, list[Stub]] = {}
        self._digests: dict[str, str] = {}
        for stub in recorded:
            self.add(stub)

    def add(self, stub: Stub) -> None:
        self._by_message.setdefault(stub["message"], []).append(stub)
        self._digests[stub["id"]] = stub["digest"]

    def issue(self, entry: Entry, message: Message) -> Stub:
        """A stub for `message`, whose text is in `entry`."""
        digest = entry["digest"]
        if self._digests.get(entry["id"], digest) != digest:
            entry["id"] = digest
        text = _stub_text(entry["about"], entry["size"], entry["id"])
        stub = Stub(**entry, message=message.id, call=message.tool_call_id, text=text)
        self.add(stub)
        return stub

    def apply(self, message: Message) -> Message:
        """With its own stub, or that of the longer result which DSH pruned into it."""
        for stub in self._by_message.get(message.id, ()):
            text = text_of(message)
            same_call = stub["call"] is not None and stub["call"] == message.tool_call_id
            if (same_call and len(text) < stub["size"]) or stub["digest"] == digest_of(text):
                return message.with_text(stub["text"])
        return message
