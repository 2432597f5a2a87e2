"""The words of a stub: whose text it was, and what a reader would miss most."""

from collections.abc import Sequence
from functools import lru_cache

from dsh_core import Message, clip, mask_secrets
from dsh_longtask_guard.context_size.calls import CallFacts, file_name, is_command_field
from dsh_longtask_guard.context_size.parts import Part
from dsh_longtask_guard.texts import MARKER, READ_TOOL

IMAGE_NOTE = f"{MARKER} An image was here. It was left out so that the request fits."
_NAMES_SHARE = 0.06
_NAMES_CHARS = 40
_FRAME_CHARS = 110
"""About what a stub takes without its names."""
_TOOL_CHARS = 32
_SUBJECT_CHARS = 60
_PREVIEW_CHARS = 40


def room_for_names(size: int) -> int:
    return _NAMES_CHARS + int(size * _NAMES_SHARE)


def likely_stub_size(size: int) -> int:
    return _FRAME_CHARS + room_for_names(size)


def label_of(call: CallFacts) -> str:
    """The tool, with its files or its command."""
    return f"{clip(call.tool, _TOOL_CHARS)} {_subject(call)}".rstrip()


def describe(message: Message, part: Part) -> str:
    """What the part was, in a few words that hold no secret."""
    call = part.call
    if call is None:
        return f"your text: {_preview(part.text)}"
    tool = clip(call.tool, _TOOL_CHARS)
    if part.field is None:
        what = "error" if message.is_error else "result"
    else:
        what = "call" if is_command_field(part.field) else clip(part.field, _TOOL_CHARS)
    return f"{tool} {what}: {_subject(call) or _preview(part.text)}"


def stub_line(about: str, names: Sequence[str], size: int, entry_id: str) -> str:
    listed = f"; has {' '.join(names)}" if names else ""
    return f"{MARKER} {about}{listed} ({size} chars; {READ_TOOL} id={entry_id})"


def with_ends(line: str, text: str, chars: int) -> str:
    """A stub between the first and the last lines of its text, which take about `chars`."""
    head = text[: chars // 2]
    tail = text[len(text) - chars // 2 :]
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    return f"{head}\n{line}\n{tail}"


@lru_cache(maxsize=256)  # Each part of a call and its result ask, and again after a batch.
def _subject(call: CallFacts) -> str:
    is_paths = call.paths and call.subject == " ".join(call.paths)
    subject = " ".join(map(file_name, call.paths)) if is_paths else call.subject
    return clip(" ".join(mask_secrets(subject.partition("\n")[0]).split()), _SUBJECT_CHARS)


def _preview(text: str) -> str:
    start = len(text) - len(text.lstrip())
    words = mask_secrets(text, start, start + 4 * _PREVIEW_CHARS).split()
    return f"{' '.join(words)[:_PREVIEW_CHARS].rstrip()}…"
