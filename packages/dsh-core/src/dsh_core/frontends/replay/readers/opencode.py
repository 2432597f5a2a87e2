"""opencode: messages made of parts, from its own store or from `opencode export`."""

import hashlib
import os
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dsh_core.formats.recorded import Cleared, Compacted, Entry, Interrupted, Said, Transcript
from dsh_core.frontends.replay.from_transcript import Origin, TranscriptRecording
from dsh_core.frontends.replay.readers.entries import is_blank, paired, result_said, user_said
from dsh_core.frontends.replay.readers.opencode_store import export_from_store
from dsh_core.frontends.replay.readers.reader import Log, Reader, folder_from
from dsh_core.frontends.replay.readers.rows import (
    Skipped,
    UnknownRowError,
    count_of,
    object_of,
    seconds_of,
    text_of,
    usage_of,
)
from dsh_core.model.chunks import FinishKind
from dsh_core.model.events import Header
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.requests import Route, ToolSchema

_AGENT = "opencode"
_TOOLS = tuple(map(ToolSchema, ("bash", "read", "edit", "write", "glob", "grep")))
_NOT_SENT = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "subtask")
_SIGNATURES = ("signature", "reasoningEncryptedContent", "reasoningOpaque", "thoughtSignature")
_FINISHES: dict[str, FinishKind] = {
    "length": "max-tokens",
    "content-filter": "error",
    "error": "error",
}


def is_export(document: Any) -> bool:
    return (
        isinstance(document, dict)
        and isinstance(document.get("info"), dict)
        and isinstance(messages := document.get("messages"), list)
        and (not messages or any("parts" in object_of(message) for message in messages))
    )


def read_export(document: Json, log: Log) -> TranscriptRecording:
    info = document["info"]
    reverted_from = object_of(info.get("revert")).get("messageID")
    session = _Session()
    for message in document["messages"]:
        with session.skipped.if_unknown(message):
            if reverted_from and message["info"]["id"] == reverted_from:
                break  # An undo deletes its messages only with the next prompt.
            session.add(message["info"], message["parts"])
    cwd, parent = (info.get(key) for key in ("directory", "parentID"))
    header = Header(str(info.get("id", "")), cwd and str(cwd), parent and str(parent))
    transcript = Transcript(paired(session.with_clearings()), _TOOLS)
    digest = hashlib.sha256(dump_json(document)).digest()
    origin = Origin(_AGENT, header, session.skipped)
    return TranscriptRecording(transcript, digest, log.changed, origin)


class _Session:
    def __init__(self) -> None:
        self.skipped = Skipped()
        self._entries: list[Entry] = []
        self._starts: dict[str, int] = {}
        """Where each message's entries begin."""
        self._tail_start = ""
        self._cleared: list[tuple[float, str]] = []

    def add(self, info: Json, parts: list[Json]) -> None:
        self._starts[info["id"]] = len(self._entries)
        time = seconds_of(object_of(info.get("time")).get("created"))
        if info["role"] == "user":
            self._add_prompt(parts, time)
        elif info["role"] != "assistant":
            raise UnknownRowError(f"message/{info['role']}")
        elif info.get("summary") is True:
            self._add_summary(info, parts, time)
        else:
            for request in _requests(parts):
                self._add_reply(info, request, time)

    def with_clearings(self) -> list[Entry]:
        """A result notes when it was cleared, which was before the next reply."""
        replies = [(e.time or 0, at) for at, e in enumerate(self._entries) if isinstance(e, Said)]
        clearings: dict[int, set[str]] = {}
        for time, call_id in self._cleared:
            if (later := bisect_right(replies, (time, 0))) < len(replies):
                clearings.setdefault(replies[later][1], set()).add(call_id)
        entries = list(self._entries)
        for at in sorted(clearings, reverse=True):
            entries.insert(at, Cleared(frozenset(clearings[at])))
        return entries

    def _add_prompt(self, parts: list[Json], time: float | None) -> None:
        for part in parts:
            if part.get("type") == "compaction":
                self._tail_start = text_of(part.get("tail_start_id"))
                return
        if content := self._blocks(parts):
            typed = not all(part.get("synthetic") for part in parts)
            self._entries.append(user_said(content, time, typed=typed))

    def _add_summary(self, info: Json, parts: list[Json], time: float | None) -> None:
        summary = Message(self._blocks(parts), role="assistant").text
        if info.get("error") or not summary:
            return  # The history stayed as it was.
        tail = self._entries[self._starts.get(self._tail_start, len(self._entries)) :]
        kept_from = next((entry for entry in tail if isinstance(entry, Said)), None)
        self._entries.append(Compacted(summary, time, _usage(info.get("tokens")), kept_from))

    def _add_reply(self, info: Json, parts: list[Json], time: float | None) -> None:
        end = next((part for part in parts if part.get("type") == "step-finish"), {})
        reason = text_of(end.get("reason") or info.get("finish"))
        finish = _FINISHES.get(reason)
        content = self._blocks(parts)
        is_whole = content and not info.get("error") and "completed" in object_of(info.get("time"))
        if not (end or reason or is_whole):
            finish = "aborted"
        if finish in ("error", "aborted") and is_blank(content):
            self._entries.append(Interrupted(time))
            return
        route = Route(*(text_of(info.get(key)) or "unknown" for key in ("providerID", "modelID")))
        usage = _usage(end.get("tokens")) or _usage(info.get("tokens"))
        reply = Message(content, role="assistant")
        identity = f"{time} {usage}" if time else ""  # A fork gives its copies new ids.
        self._entries.append(Said(reply, time, route, usage, finish, identity))
        for part in parts:
            if part.get("type") == "tool":
                with self.skipped.if_unknown(part):
                    self._add_result(text_of(part["callID"]), part["state"])

    def _add_result(self, call_id: str, state: Json) -> None:
        failed = state["status"] == "error"
        if not failed and state["status"] != "completed":
            return
        times = object_of(state.get("time"))
        content = [Text(text_of(state.get("error" if failed else "output")))]
        self._entries.append(result_said(call_id, content, seconds_of(times.get("end")), failed))
        if cleared := seconds_of(times.get("compacted")):
            self._cleared.append((cleared, call_id))

    def _blocks(self, parts: list[Json]) -> tuple[Block, ...]:
        blocks = []
        for part in parts:
            with self.skipped.if_unknown(part):
                if part["type"] not in _NOT_SENT and not part.get("ignored"):
                    blocks.append(_block(part))
        return tuple(blocks)


def _requests(parts: list[Json]) -> Iterator[list[Json]]:
    """Early versions kept all the steps of a turn in one message."""
    start = 0
    ends = [at for at, part in enumerate(parts, 1) if part.get("type") == "step-finish"]
    for end in ends[:-1]:
        yield parts[start:end]
        start = end
    yield parts[start:]


def _block(part: Json) -> Block:
    kind = part["type"]
    if kind == "text":
        return Text(text_of(part["text"]))
    if kind == "reasoning":
        providers = map(object_of, object_of(part.get("metadata")).values())
        signature = next((p[key] for p in providers for key in _SIGNATURES if p.get(key)), None)
        return Reasoning(text_of(part["text"]), {"signature": signature} if signature else None)
    if kind == "tool":
        arguments = dump_json(part["state"].get("input") or {}).decode()
        return ToolCall(text_of(part["callID"]), text_of(part["tool"]), arguments)
    if kind == "file":
        return Opaque(kind)
    raise UnknownRowError(kind)


def _usage(raw: Any) -> TokenUsage | None:
    count = object_of(raw).get
    cache = object_of(count("cache")).get
    inputs = sum(map(count_of, (count("input"), cache("read"), cache("write"))))
    output = count_of(count("output"))
    if (
        count_of(count("total")) != inputs + output
    ):  # In some versions `output` holds the reasoning.
        output += count_of(count("reasoning"))
    return usage_of(input=count("input"), output=output, read=cache("read"), write=cache("write"))


def _home() -> Path:
    return folder_from("XDG_DATA_HOME", "~/.local/share") / "opencode"


def _places(home: Path) -> list[Path]:
    if chosen := os.environ.get("OPENCODE_DB"):
        return [home / chosen]
    # Each release channel has a database, which took over the files in `storage`.
    return sorted(home.glob("opencode*.db")) or [home / "storage"]


READER = Reader(
    "opencode",
    _AGENT,
    "dsh-plugins run -- opencode",
    lambda row: False,  # It writes no JSON Lines.
    _home,
    _places,
    lambda log: read_export(export_from_store(log), log),
)
