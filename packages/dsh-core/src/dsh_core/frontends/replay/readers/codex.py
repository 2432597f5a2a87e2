"""Codex: JSON Lines of Responses items, among events for its interface."""

import hashlib
import re
from pathlib import Path

from msgspec.structs import replace

from dsh_core.formats import responses_items
from dsh_core.formats.log_file import LogFile
from dsh_core.formats.recorded import Compacted, Entry, Interrupted, Said, Transcript
from dsh_core.frontends.replay.from_transcript import Origin, TranscriptRecording
from dsh_core.frontends.replay.readers.codex_usage import UsageMatcher
from dsh_core.frontends.replay.readers.entries import is_reply, paired, result_said, user_said
from dsh_core.frontends.replay.readers.reader import Log, Reader, folder_from
from dsh_core.frontends.replay.readers.rows import (
    UnknownRowError,
    count_of,
    object_of,
    read_rows,
    seconds_of,
    text_of,
)
from dsh_core.model.events import Header
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Block, Message, Opaque, Text, ToolCall
from dsh_core.model.requests import Route, ToolSchema

_AGENT = "Codex"
_TOOLS = tuple(map(ToolSchema, ("exec_command", "apply_patch")))
_ROWS_NOT_SENT = ("world_state", "inter_agent_communication_metadata")
_DATED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
"""A UUID of version 7. Such ids sort by when they were made."""
_ITEMS_NOT_SENT = ("ghost_snapshot", *responses_items.COMPACTIONS)
_MODEL_ITEMS = (
    *("reasoning", "web_search_call", "image_generation_call"),
    *responses_items.CALL_FIELDS,
)
_BUILT_IN_CALLS = {"tool_search_call": "arguments", "local_shell_call": "action"}
"""Calls without a name that the client answers, and the field that holds their arguments."""
_INTERRUPTION = "<turn_aborted>"
_CONTEXT_OPENINGS = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions"),
    *(_INTERRUPTION, "<user_shell_command>", "<subagent_notification>", "<skill>"),
)
_NO_SUMMARY = "[The summary is encrypted.]"
_KEPT_PROMPT_CHARS = 80_000


class _Rollout:
    def __init__(self) -> None:
        self.header = Header("")
        self.entries: list[Entry] = []
        self.inherited = 0
        self._route = Route("openai", "unknown")
        self._time: float | None = None
        self._own_from = 0
        """The ordinal of the first row that a subagent did not copy from its parent."""
        self._is_parents_turn = False
        """Where there are no ordinals: the turn is older than the subagent that logs it."""
        self._reply: Said | None = None
        """While more items may join it."""
        self._thread = ""
        """An id that a fork repeats: of the newest prompt or turn, or else of the session."""
        self._is_working = False
        """The log shows that a turn is under way."""
        self._marks_requests = False
        """A row stands between any two requests, and a result may stand amid one reply's calls."""
        self._usage = UsageMatcher()

    def take(self, row: Json) -> None:
        self._time = seconds_of(row.get("timestamp")) or self._time
        if "payload" not in row:
            self._take_early_row(row)
            return
        kind = row["type"]
        payload = row["payload"]
        if kind == "response_item":
            is_marked = 0 < count_of(row.get("ordinal")) < self._own_from
            self._add_item(payload, is_copy=is_marked or self._is_parents_turn)
        elif kind == "inter_agent_communication":
            message = {"type": "agent_message", "content": text_of(payload.get("content"))}
            self._add_item(message, is_copy=False)
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "token_usage_record":
            self._usage.add_record(payload["usage"])
        elif kind == "turn_context":
            self._route = replace(self._route, model=text_of(payload.get("model")) or "unknown")
            self._usage.begin_request()
            self._end_reply()
        elif kind == "compacted":
            self._compact(payload)
        elif kind == "session_meta":
            self._begin(payload)
        elif kind not in _ROWS_NOT_SENT:
            raise UnknownRowError(kind)

    def finish(self) -> None:
        self._end_reply(is_cut=self._is_working)

    def _end_reply(self, *, is_cut: bool = False) -> None:
        """A reply with no usage and no call yet was still being written.

        Not every provider gives usage, so a text is taken as the answer unless the turn `is_cut`.
        """
        reply = self._reply
        has_ended = reply and (reply.usage or reply.message.tool_calls)
        if reply and not has_ended and (is_cut or not reply.message.text):
            reply.finish = "aborted"
        self._reply = None

    def _take_early_row(self, row: Json) -> None:
        """The first versions wrote a header and then bare items."""
        if "type" in row:
            self._add_item(row, is_copy=False)
        elif "record_type" in row:
            self._marks_requests = True
            self._end_reply()
        else:
            self._begin(row)

    def _begin(self, meta: Json) -> None:
        self._thread = text_of(meta["id"])
        if self.header.id:
            return  # A fork repeats its parent's header.
        subagent = object_of(object_of(meta.get("source")).get("subagent"))
        spawn = object_of(subagent.get("thread_spawn"))
        parent = text_of(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
        self.header = Header(self._thread, text_of(meta.get("cwd")) or None, parent or None)
        self._route = replace(self._route, provider=text_of(meta.get("model_provider")) or "openai")
        self._own_from = count_of(meta.get("subagent_history_start_ordinal"))
        base = meta.get("base_instructions")
        if prompt := text_of(object_of(base).get("text") or meta.get("instructions")):
            self.entries.append(Said(Message.of("system", prompt), self._time))

    def _add_item(self, item: Json, is_copy: bool) -> None:
        kind = responses_items.type_of(item)
        if kind in _MODEL_ITEMS or kind in _BUILT_IN_CALLS or item.get("role") == "assistant":
            self._add_to_reply(item, is_copy)
        elif kind not in _ITEMS_NOT_SENT:
            said = _input(item, self._time)
            self.entries.append(said)
            if said.message.role != "tool":
                self._end_reply(is_cut=said.message.text.startswith(_INTERRUPTION))
            elif not (self._marks_requests or self._usage.was_counted_first):
                self._end_reply()
            if _is_prompt(said):
                self._thread = text_of(item.get("id")) or self._thread
                self._usage.begin_turn()

    def _add_to_reply(self, item: Json, is_copy: bool) -> None:
        block = _model_block(item)
        if self._reply is None:
            # A fork dates its copies anew, so the time cannot tell replies apart.
            identity = f"{self._thread} {hashlib.sha256(dump_json(item)).hexdigest()}"
            message = Message((), role="assistant")
            self._reply = Said(message, self._time, self._route, identity=identity)
            self.entries.append(self._reply)
            self.inherited += is_copy
        reply = self._reply
        reply.message = replace(reply.message, content=(*reply.message.content, block))
        self._usage.written(reply)

    def _add_event(self, event: Json) -> None:
        kind = event["type"]
        if kind == "token_count":
            self._usage.add_count(object_of(event.get("info")))
            if self._usage.was_counted_first:
                self._end_reply()
        elif kind == "task_started":
            self._begin_turn(text_of(event.get("turn_id")))
        elif kind in ("task_complete", "turn_aborted"):
            self._end_turn(is_cut=kind == "turn_aborted" or bool(event.get("error")))
        elif kind == "thread_rolled_back":
            prompts = [at for at, entry in enumerate(self.entries) if _is_prompt(entry)]
            if prompts and (turns := count_of(event["num_turns"])):
                del self.entries[prompts[-turns:][0] :]
                self._reply = None

    def _begin_turn(self, turn: str) -> None:
        if self._is_working:  # Codex was killed in the turn before.
            self._end_turn(is_cut=True)
        self._is_working = True
        own = self.header.id
        is_dated = bool(_DATED_ID.match(turn) and _DATED_ID.match(own))
        self._is_parents_turn = is_dated and bool(self.header.parent) and turn < own
        if is_dated:
            self._thread = turn

    def _end_turn(self, *, is_cut: bool) -> None:
        self._end_reply(is_cut=is_cut)
        self._is_working = False
        last = self.entries[-1] if self.entries else None
        if isinstance(last, Said) and (last.message.tool_calls or not is_reply(last)):
            self.entries.append(Interrupted(self._time))

    def _compact(self, payload: Json) -> None:
        summary = text_of(payload.get("message"))
        usage = self._usage.take_unmatched()
        last = self.entries[-1] if self.entries else None
        # The summarizer's reply is logged like a step.
        if isinstance(last, Said) and is_reply(last) and not last.message.tool_calls:
            text = last.message.text.strip()
            if text and summary.rstrip().endswith(text):
                usage = last.usage or usage
                self.entries.pop()
        self._reply = None
        self.entries.append(Compacted(summary or _NO_SUMMARY, self._time, usage))
        if (items := payload.get("replacement_history")) is None:
            kept = _newest_prompts(self.entries)
        else:
            messages = (_input(item, None).message for item in items if item.get("role") == "user")
            kept = [message for message in messages if not (summary and summary in message.text)]
        self.entries += [user_said(message.content, self._time, typed=False) for message in kept]


def _newest_prompts(entries: list[Entry]) -> list[Message]:
    """What a compaction keeps, in the versions that do not log it."""
    kept = []
    room = _KEPT_PROMPT_CHARS
    for entry in reversed(entries):
        if isinstance(entry, Said) and _is_prompt(entry):
            room -= len(entry.message.text)
            if room < 0:
                break
            kept.append(entry.message)
    return kept[::-1]


def _model_block(item: Json) -> Block:
    kind = responses_items.type_of(item)
    if kind in _BUILT_IN_CALLS:
        arguments = dump_json(item.get(_BUILT_IN_CALLS[kind]) or {}).decode()
        return ToolCall(text_of(item.get("call_id")), kind.removesuffix("_call"), arguments)
    block = responses_items.block_from_item(item)
    return Opaque(block.type) if isinstance(block, Opaque) else block


def _input(item: Json, time: float | None) -> Said:
    kind = responses_items.type_of(item)
    if kind == "tool_search_output":
        found = Text(dump_json(item.get("tools")).decode())
        return result_said(text_of(item.get("call_id")), [found], time, failed=False)
    if kind in responses_items.RESULT_TYPES:
        output = item.get("output")
        content = _blocks(output.get("content") if isinstance(output, dict) else output)
        return result_said(text_of(item["call_id"]), content, time, failed=False)
    if kind == "agent_message":  # From another agent.
        return user_said(_blocks(item["content"]), time)
    if kind != "message":
        raise UnknownRowError(kind)
    content = _blocks(item["content"])
    if item["role"] in ("system", "developer"):
        return Said(Message(content, role=item["role"]), time)
    text = Message(content, role="user").text.lstrip()
    return user_said(content, time, typed=not text.startswith(_CONTEXT_OPENINGS))


def _blocks(content: object) -> tuple[Block, ...]:
    return tuple(
        Text(part["text"]) if responses_items.is_text(part) else Opaque(str(part.get("type")))
        for part in responses_items.parts_of(content)
    )


def _is_prompt(entry: Entry) -> bool:
    return isinstance(entry, Said) and entry.message.role == "user" and not entry.message.source


def _read(log: Log) -> TranscriptRecording:
    file = LogFile(log.path)
    rollout = _Rollout()
    skipped = read_rows(file, rollout.take)
    rollout.finish()
    transcript = Transcript(paired(rollout.entries), _TOOLS, inherited=rollout.inherited)
    origin = Origin(_AGENT, rollout.header, skipped)
    return TranscriptRecording(transcript, file.digest, log.changed, origin)


def _sniff(row: Json) -> bool:
    if "payload" in row:
        return row.get("type") in ("session_meta", "response_item", "turn_context")
    return row.get("record_type") == "state" or {"id", "timestamp", "instructions"} <= row.keys()


def _home() -> Path:
    return folder_from("CODEX_HOME", "~/.codex")


def _places(home: Path) -> list[Path]:
    return [home / "sessions", home / "archived_sessions"]


READER = Reader("codex", _AGENT, "dsh-plugins run -- codex", _sniff, _home, _places, _read)
