"""Claude Code: JSON Lines whose rows link to their parents, with several rows to a reply."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.anthropic_messages import block_from_anthropic, content_blocks
from dsh_core.formats.log_file import LogFile
from dsh_core.formats.recorded import Cleared, Compacted, Entry, Interrupted, Said, Transcript
from dsh_core.frontends.replay.from_transcript import Origin, TranscriptRecording
from dsh_core.frontends.replay.readers.entries import is_reply, paired, result_said, user_said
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
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message, Opaque
from dsh_core.model.requests import Route, ToolSchema

_AGENT = "Claude Code"
_TOOLS = tuple(map(ToolSchema, ("Bash", "Read", "Edit", "Write", "Glob", "Grep")))
_BOOKKEEPING = re.compile(
    r"""progress | summary | queue-operation | file-history-\w+ | last-prompt | tag | tools-used
    | (?:custom|ai)-title | agent-(?:name|color|setting) | (?:permission-|memory-)?mode
    | api-request[\w-]* | (?:cost|worktree)-state | attribution-snapshot | (?:pr|frame)-link
    | (?:atis|isolation)-latch | bridge-session | speculation-accept | history-suppression""",
    re.VERBOSE,
)
_UNIQUE_ID_CHARS = 20
_INTERRUPTION = "[Request interrupted by user"
_LOCAL_OUTPUT = ("<local-command-", "<bash-input>", "<bash-stdout>", "<command-name>/compact")
_FINISHES: dict[str, FinishKind] = {
    "max_tokens": "max-tokens",
    "model_context_window_exceeded": "max-tokens",
    "refusal": "error",
}


@dataclass
class _Row:
    parent: int | None
    """The number of an earlier row. Where the link is broken, that of the row before."""
    is_progress: bool
    entries: list[Entry] = field(default_factory=list)
    reply_id: str = ""
    stop_reason: str = ""
    """Many versions leave it out."""
    is_summary: bool = False
    first_kept: int | None = None
    """Of a compaction: the number of the first row that stayed."""


class _Rows:
    """The rows of one conversation: the main one, or a subagent's."""

    def __init__(self) -> None:
        self.header = Header("")
        self.rows: list[_Row] = []
        self.long_cache = False
        self._numbers: dict[str, int] = {}
        self._summaries: dict[str, str] = {}
        """For the last row that a compaction kept, the summary that goes before it."""

    def add(self, raw: Json) -> None:
        uuid = text_of(raw["uuid"])
        if uuid in self._numbers:
            return  # A resume may write earlier rows again.
        row = _Row(self._parent(raw), raw["type"] == "progress")
        self._numbers[uuid] = len(self.rows)
        self.rows.append(row)  # An unknown row still links its neighbours.
        self._note_header(raw)
        kind = raw["type"]
        time = seconds_of(raw.get("timestamp"))
        if kind == "assistant":
            self._add_reply(row, raw, time)
        elif kind == "user":
            row.entries = list(_user_entries(raw, time))
            row.is_summary = bool(raw.get("isCompactSummary"))
        elif kind == "system":
            self._add_system(row, raw, time)
        elif kind == "attachment":
            if raw["attachment"]["type"] == "queued_command":
                row.entries = [user_said(_blocks(raw["attachment"]["prompt"]), time)]
        elif not _BOOKKEEPING.fullmatch(kind):
            raise UnknownRowError(kind)

    def _parent(self, raw: Json) -> int | None:
        before = len(self.rows) - 1 if self.rows else None
        if link := raw.get("parentUuid"):
            if self._summaries.get(link) in self._numbers:
                link = self._summaries[link]
            return self._numbers.get(link, before)
        # A prompt with no parent is a rewind to the very start.
        if raw["type"] == "user" and "parentUuid" in raw and not raw.get("isCompactSummary"):
            return None
        return self._numbers.get(raw.get("logicalParentUuid", ""), before)

    def _note_header(self, raw: Json) -> None:
        session = text_of(raw.get("sessionId"))
        cwd = self.header.cwd or text_of(raw.get("cwd")) or None
        if raw.get("isSidechain"):
            self.header = Header(f"{session}/{raw.get('agentId')}", cwd, session)
        else:
            self.header = Header(session or self.header.id, cwd)

    def _add_reply(self, row: _Row, raw: Json, time: float | None) -> None:
        message = raw["message"]
        model = text_of(message.get("model")) or "unknown"
        if model == "<synthetic>" or raw.get("isApiErrorMessage"):
            row.entries = [Interrupted(time)]
            return
        count = object_of(message.get("usage")).get
        usage = usage_of(
            input=count("input_tokens"),
            output=count("output_tokens"),
            read=count("cache_read_input_tokens"),
            write=count("cache_creation_input_tokens"),
        )
        if count_of(object_of(count("cache_creation")).get("ephemeral_1h_input_tokens")):
            self.long_cache = True
        reason = text_of(message.get("stop_reason"))
        reply = Message(_blocks(message["content"]), role="assistant")
        row.reply_id = f"{message.get('id') or raw['uuid']} {raw.get('requestId')}"
        row.stop_reason = reason
        route = Route("anthropic", model)
        # Early versions date a resumed session's rows anew, and some proxies only number replies.
        id_ = text_of(message.get("id"))
        mark = usage.total_input if usage and len(id_) >= _UNIQUE_ID_CHARS else time
        identity = f"{id_} {mark}"
        row.entries = [Said(reply, time, route, usage, _FINISHES.get(reason), identity)]

    def _add_system(self, row: _Row, raw: Json, time: float | None) -> None:
        if raw.get("subtype") == "compact_boundary":
            kept = object_of(object_of(raw.get("compactMetadata")).get("preservedSegment"))
            row.entries = [Compacted("", time)]
            if kept:
                row.first_kept = self._numbers.get(kept["headUuid"])
                self._summaries[kept["tailUuid"]] = text_of(kept["anchorUuid"])
        elif raw.get("subtype") == "microcompact_boundary":
            cleared = raw["microcompactMetadata"]["compactedToolIds"]
            row.entries = [Cleared(frozenset(cleared), time)]


def _blocks(content: Any) -> tuple[Block, ...]:
    blocks = map(block_from_anthropic, content_blocks(content or []))
    return tuple(Opaque(block.type) if isinstance(block, Opaque) else block for block in blocks)


def _user_entries(raw: Json, time: float | None) -> Iterator[Entry]:
    rest = []
    for block in content_blocks(raw["message"]["content"]):
        if block.get("type") == "tool_result":
            content = _blocks(block.get("content"))
            failed = bool(block.get("is_error"))
            yield result_said(text_of(block["tool_use_id"]), content, time, failed)
        else:
            rest.append(block)
    text = text_of(rest[0].get("text")) if rest else ""
    if text.startswith(_INTERRUPTION):
        yield Interrupted(time)
    if rest:
        is_note = raw.get("isMeta") or text.startswith((_INTERRUPTION, *_LOCAL_OUTPUT))
        yield user_said(_blocks(rest), time, typed=not is_note)


def _is_prompt(entry: Entry) -> bool:
    return isinstance(entry, Said) and entry.message.role == "user"


def _live_numbers(rows: list[_Row]) -> set[int]:
    """The rows from the last message back to the start."""
    spoken = [number for number, row in enumerate(rows) if row.entries]
    following = dict(pairwise(spoken))
    preceding = {later: earlier for earlier, later in following.items()}
    live = set()
    number = spoken[-1] if spoken else None
    while number is not None:
        live.add(number)
        parent = rows[number].parent
        via_progress = False
        while parent is not None and not rows[parent].entries:
            via_progress |= rows[parent].is_progress
            parent = rows[parent].parent
        # Some versions link on from a progress row and so pass by the rest of its turn.
        if via_progress and parent is not None:
            is_rewind = any(map(_is_prompt, rows[following[parent]].entries))
            parent = parent if is_rewind else preceding[number]
        number = parent
    return live


def _live_branch(rows: list[_Row]) -> Iterator[tuple[int, _Row]]:
    """Parallel calls and their results lie beside the chain, and belong to it."""
    live = _live_numbers(rows)
    reply_ids = {rows[number].reply_id for number in live} - {""}
    for number, row in enumerate(rows):
        if number in live or row.reply_id in reply_ids:
            yield number, row
        elif results := [e for e in row.entries if isinstance(e, Said) and e.message.tool_call_id]:
            yield number, _Row(None, False, list(results))  # `paired` drops those with no call.


def _entries(rows: list[_Row]) -> list[Entry]:
    entries: list[Entry] = []
    said: list[tuple[int, Said]] = []
    reply: Said | None = None
    last = _Row(None, False)
    awaits_summary: Compacted | None = None
    logs_endings = any(row.stop_reason == "end_turn" for row in rows)
    for number, row in _live_branch(rows):
        for entry in row.entries:
            if isinstance(entry, Said) and row.is_summary:
                if awaits_summary is None:  # Early versions wrote no boundary.
                    entries.append(awaits_summary := Compacted("", entry.time))
                awaits_summary.summary = entry.message.text
                awaits_summary = None
                continue
            if isinstance(entry, Said) and row.reply_id:
                continues = reply is not None and row.reply_id == last.reply_id
                last = row
                if reply and continues and not _is_another_request(reply, entry, entries[-1]):
                    _extend(reply, entry)
                    continue
                reply = entry
            elif _is_prompt(entry) and reply and not reply.message.tool_calls:
                if logs_endings and not (last.stop_reason or reply.message.text):
                    reply.finish = "aborted"  # Claude Code was killed during a thought.
                reply = None  # Some proxies give every reply the same id.
            if isinstance(entry, Said):
                said.append((number, entry))
            elif isinstance(entry, Compacted):
                awaits_summary = entry
                if (first := row.first_kept) is not None:
                    entry.kept_from = next((kept for at, kept in said if at >= first), None)
            elif isinstance(entry, Interrupted) and reply and entries[-1] is reply:
                reply.finish = reply.finish or (None if last.stop_reason else "aborted")
            entries.append(entry)
    # Rows are written block by block, so the answer may be yet to come.
    if reply and is_reply(entries[-1]) and not (reply.message.text or reply.message.tool_calls):
        reply.finish = reply.finish or "aborted"
    return entries


def _is_another_request(reply: Said, more: Said, previous: Entry) -> bool:
    """Where a proxy repeats one id, or a redactor replaced them all, the input still grows."""
    if previous is reply or not (reply.usage and more.usage):
        return False
    return reply.usage.total_input != more.usage.total_input


def _extend(reply: Said, more: Said) -> None:
    """Each row repeats the usage, and the last has the most output."""
    content = reply.message.content + more.message.content
    reply.message = replace(reply.message, content=content)
    reply.usage = more.usage or reply.usage
    reply.finish = more.finish


def _read(log: Log) -> TranscriptRecording:
    main = _Rows()
    sidechain = _Rows()

    def take(raw: Json) -> None:
        if "uuid" in raw:
            is_aside = raw.get("isSidechain") or raw.get("parent_tool_use_id")
            (sidechain if is_aside else main).add(raw)
        elif not _BOOKKEEPING.fullmatch(raw["type"]):
            raise UnknownRowError(raw["type"])

    file = LogFile(log.path)
    skipped = read_rows(file, take)
    own = main if any(row.entries for row in main.rows) else sidechain
    transcript = Transcript(paired(_entries(own.rows)), _TOOLS, own.long_cache)
    origin = Origin(_AGENT, own.header, skipped, drops_refused_thinking=True)
    return TranscriptRecording(transcript, file.digest, log.changed, origin)


def _sniff(row: Json) -> bool:
    kind = row.get("type")
    if kind in ("user", "assistant"):
        return "uuid" in row and "content" in object_of(row.get("message"))
    names_a_row = any(key in row for key in ("sessionId", "leafUuid", "messageId"))
    return names_a_row and bool(_BOOKKEEPING.fullmatch(str(kind)))


def _home() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", "~/.claude")


def _places(home: Path) -> list[Path]:
    """A few early versions had another home."""
    early = folder_from("XDG_CONFIG_HOME", "~/.config") / "claude"
    return [home / "projects", folder_from("CLAUDE_CONFIG_DIR", early) / "projects"]


READER = Reader("claude", _AGENT, "dsh-plugins run -- claude", _sniff, _home, _places, _read)
