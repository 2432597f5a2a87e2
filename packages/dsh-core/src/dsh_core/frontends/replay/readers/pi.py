"""pi: JSON Lines whose entries form a tree, or in old logs a plain list."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dsh_core.formats.log_file import LogFile
from dsh_core.formats.recorded import Cleared, Compacted, Entry, Interrupted, Said, Transcript
from dsh_core.frontends.replay.from_transcript import Origin, TranscriptRecording
from dsh_core.frontends.replay.readers.entries import is_blank, paired, result_said, user_said
from dsh_core.frontends.replay.readers.reader import Log, Reader, folder_from
from dsh_core.frontends.replay.readers.rows import (
    UnknownRowError,
    count_of,
    object_of,
    read_rows,
    seconds_of,
    text_of,
    usage_of,
)
from dsh_core.model.chunks import FinishKind
from dsh_core.model.events import Header
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.requests import Route, ToolSchema

_AGENT = "pi"
_TOOLS = tuple(map(ToolSchema, ("read", "bash", "edit", "write")))
_NOT_SENT = ("model_change", "thinking_level_change", "custom", "label", "session_info", "usage")
_DROPS_BROKEN_SINCE = 3
"""The version of the format."""
_FINISHES: dict[str, FinishKind] = {"length": "max-tokens", "error": "error", "aborted": "aborted"}


class _Node(NamedTuple):
    parent: int
    entry: Entry | None = None
    first_kept: int | None = None


class _Tree:
    """Has a node for each row, since old compactions name a row by its number."""

    def __init__(self) -> None:
        self.header = Header("")
        self.drops_broken_replies = False
        self.long_cache = False
        self._nodes: list[_Node] = []
        self._numbers: dict[str, int] = {}

    def take(self, row: Json) -> None:
        number = len(self._nodes)
        parent = number - 1
        if "parentId" in row:
            parent = self._numbers.get(row["parentId"], parent) if row["parentId"] else -1
        self._nodes.append(_Node(parent))  # An unknown row still links its neighbours.
        if row["type"] == "session":
            self.header = Header(text_of(row.get("id")), text_of(row.get("cwd")) or None)
            self.drops_broken_replies = count_of(row.get("version")) >= _DROPS_BROKEN_SINCE
            return
        self._numbers[text_of(row.get("id"))] = number
        kept = self._numbers.get(row.get("firstKeptEntryId", 0), row.get("firstKeptEntryIndex"))
        entry = self._edit(row) if row["type"] == "context_edit" else _entry(row)
        self._nodes[number] = _Node(parent, entry, kept if type(kept) is int else None)
        usage = object_of(object_of(row.get("message")).get("usage"))
        self.long_cache |= count_of(usage.get("cacheWrite1h")) > 0

    def _edit(self, row: Json) -> Cleared | None:
        """pi takes a failed reply out before it tries again, and extensions shorten results."""
        target = self._nodes[self._numbers[row["targetId"]]].entry
        if isinstance(target, Said) and (call_id := target.message.tool_call_id):
            return Cleared(frozenset([call_id]), seconds_of(row.get("timestamp")))
        if isinstance(target, Said) and not target.finish:
            raise UnknownRowError(row["type"])
        return None

    def live_branch(self) -> list[Entry]:
        numbers = []
        number = len(self._nodes) - 1
        while number >= 0:
            numbers.append(number)
            number = self._nodes[number].parent
        entries: list[Entry] = []
        said: list[tuple[int, Said]] = []
        for number in reversed(numbers):
            _, entry, first_kept = self._nodes[number]
            if isinstance(entry, Said):
                said.append((number, entry))
            elif isinstance(entry, Compacted) and first_kept is not None:
                entry.kept_from = next((kept for at, kept in said if at >= first_kept), None)
            if entry:
                entries.append(entry)
        return entries


def _entry(row: Json) -> Entry | None:
    kind = row["type"]
    time = seconds_of(row.get("timestamp"))
    if kind == "message":
        return _message(row["message"], time)
    if kind == "compaction":
        return Compacted(text_of(row["summary"]), time, _usage(row.get("usage")))
    if kind == "custom_message":
        return user_said(_blocks(row["content"]), time, typed=False)
    if kind == "branch_summary":
        return user_said(_blocks(row["summary"]), time, typed=False)
    if kind in _NOT_SENT:
        return None
    raise UnknownRowError(kind)


def _message(raw: Json, time: float | None) -> Entry | None:
    role = raw["role"]
    if role == "assistant":
        return _reply(raw, time)
    if role == "toolResult":
        failed = bool(raw.get("isError"))
        return result_said(text_of(raw["toolCallId"]), _blocks(raw["content"]), time, failed)
    if role in ("user", "custom", "hookMessage"):
        return user_said(_blocks(raw["content"]), time, typed=role == "user")
    if role == "system":
        sections = map(text_of, object_of(raw.get("sections")).values())
        texts = (Message(_blocks(raw["content"]), role="system").text, *sections)
        prompt = "\n\n".join(filter(None, texts))
        return Said(Message.of("system", prompt), time) if prompt else None
    if role != "bashExecution":
        raise UnknownRowError(f"message/{role}")
    if raw.get("excludeFromContext"):
        return None
    text = f"Ran `{raw['command']}`\n{text_of(raw.get('output'))}"
    return user_said([Text(text)], time, typed=False)


def _reply(raw: Json, time: float | None) -> Entry:
    content = _blocks(raw["content"])
    finish = _FINISHES.get(raw.get("stopReason", ""))
    if finish in ("error", "aborted") and is_blank(content):
        return Interrupted(time)
    route = Route(text_of(raw.get("provider")) or "unknown", text_of(raw.get("model")) or "unknown")
    usage = _usage(raw.get("usage"))
    identity = f"{time} {raw.get('timestamp')} {usage}" if time else ""
    return Said(Message(content, role="assistant"), time, route, usage, finish, identity)


def _usage(raw: Any) -> TokenUsage | None:
    count = object_of(raw).get
    return usage_of(
        input=count("input"),
        output=count("output"),
        read=count("cacheRead"),
        write=count("cacheWrite"),
    )


def _blocks(content: Any) -> tuple[Block, ...]:
    return (Text(content),) if isinstance(content, str) else tuple(map(_block, content))


def _block(raw: Json) -> Block:
    kind = text_of(raw["type"])
    if kind == "text":
        return Text(text_of(raw["text"]))
    if kind == "thinking":
        signature = raw.get("thinkingSignature")
        return Reasoning(text_of(raw["thinking"]), {"signature": signature} if signature else None)
    if kind == "toolCall":
        arguments = dump_json(raw.get("arguments") or {}).decode()
        return ToolCall(text_of(raw["id"]), text_of(raw["name"]), arguments)
    return Opaque(kind)


def _read(log: Log) -> TranscriptRecording:
    file = LogFile(log.path)
    tree = _Tree()
    skipped = read_rows(file, tree.take)
    drops = tree.drops_broken_replies
    transcript = Transcript(paired(tree.live_branch(), drops), _TOOLS, tree.long_cache)
    origin = Origin(_AGENT, tree.header, skipped, drops_broken_replies=drops)
    return TranscriptRecording(transcript, file.digest, log.changed, origin)


def _sniff(row: Json) -> bool:
    return row.get("type") == "session" and "timestamp" in row


def _home() -> Path:
    return folder_from("PI_CODING_AGENT_DIR", "~/.pi/agent")


def _places(home: Path) -> list[Path]:
    chosen = ""
    with suppress(OSError, ValueError):
        settings = object_of(load_json((home / "settings.json").read_bytes()))
        chosen = str(settings.get("sessionDir") or "")
    usual = home / "sessions"
    return [usual, folder_from("PI_CODING_AGENT_SESSION_DIR", chosen or usual)]


READER = Reader("pi", _AGENT, "dsh-plugins run -- pi", _sniff, _home, _places, _read)
