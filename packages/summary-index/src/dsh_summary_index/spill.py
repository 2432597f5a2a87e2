"""Reads the files in which DSH keeps the whole of a result that it cut.

A result's text comes from outside, so a path in it proves nothing. A file is read only if its name
and folder are those that DSH makes, and something ties it to this result: a folder named after
this session, or content that the result repeats.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path

from dsh_core import Event, History

MAX_BYTES = 64 * 1024 * 1024
_NOTICE_CHARS = 2000
_PROOF_CHARS = 200
_STORED = re.compile(
    r"Full (formatted|grep|sorted) result stored at: "
    r"([^\n]{1,1000}?[/\\][0-9a-f]{12}-[\w.~-]+\.txt)\. [^\n]*\)\Z"
)
_SHELL = re.compile(r"\n\[output truncated; full output: ([^\n]{1,1000}?\.log)\]")
_SHELL_FOLDER = re.compile(r"dsh-subprocess-\w{6}")
_SHELL_FILE = re.compile(r"dsh-subprocess-\d+-\d+-[0-9a-f]{12}-std(?:out|err)\.log")


def with_spills(text: str, event: Event, history: History) -> str:
    """A tool result's `text` with what DSH cut from it, as far as the files still exist."""
    notice = _stored_notice(text)
    if "checked" in event.data:
        # Plugins edit results here. Of the files, only DSH's copy of a whole edit is safe to read.
        if not (notice and notice[1] == "formatted" and event.data["checked"] == "whole"):
            return text
        whole = _read_stored(Path(notice[2]), event, history)
        proof = text[: min(_PROOF_CHARS, notice.start() // 4)]
        return whole if whole and whole.startswith(proof) else text
    if notice and (whole := _read_stored(Path(notice[2]), event, history)):
        if notice[1] != "formatted":
            return f"{text}\n{whole}"
        if whole.startswith(text[: min(_PROOF_CHARS, notice.start() // 4)]):
            # The whole of a search can itself end in a notice, and the whole of a command too.
            text, notice = whole, _stored_notice(whole)
            if notice and notice[1] != "formatted":
                return f"{text}\n{_read_stored(Path(notice[2]), event, history)}"
    # One each for standard output and standard error, of which the result shows the ends.
    for notice in list(_SHELL.finditer(text))[-2:]:
        path, end = Path(notice[1]), text[max(0, notice.start() - _PROOF_CHARS) : notice.start()]
        named = _SHELL_FILE.fullmatch(path.name) and _SHELL_FOLDER.fullmatch(path.parent.name)
        if named and len(end) == _PROOF_CHARS and (whole := _read(path)).endswith(end):
            text += f"\n{whole}"
    return text


def _stored_notice(text: str) -> re.Match[str] | None:
    return _STORED.search(text, max(0, len(text) - _NOTICE_CHARS))


def _read_stored(path: Path, event: Event, history: History) -> str:
    def is_folder_of(session: str | None) -> bool:
        digest = hashlib.sha256((session or "").encode("utf-8", "replace")).hexdigest()
        return session is not None and path.parent.name == f"session-{digest[:12]}"

    if is_folder_of(history.id) or (
        is_folder_of(history.header.parent) and _is_inherited(event, history)
    ):
        return _read(path)
    return ""


def _is_inherited(event: Event, history: History) -> bool:
    marks = (e for e in history.events if e.type == "session/end-seed" and e.data.get("inherited"))
    return any(event.seq < mark.seq for mark in marks)


def _read(path: Path) -> str:
    """Only a plain local file of this user: a link could lead anywhere, and a pipe would hang."""
    if not path.is_absolute() or str(path).startswith(("\\\\", "//")) or ".." in path.parts:
        return ""
    user: Callable[[], int] | None = getattr(os, "getuid", None)
    try:
        file, folder = path.lstat(), path.parent.lstat()
        plain = stat.S_ISREG(file.st_mode) and stat.S_ISDIR(folder.st_mode) and file.st_nlink == 1
        if not plain or (user and file.st_uid != user()) or file.st_size > MAX_BYTES:
            return ""
        return path.read_bytes().decode("utf-8", "replace")
    except (OSError, ValueError):
        return ""
