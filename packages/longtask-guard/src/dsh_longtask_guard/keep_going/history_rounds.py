"""Mends one round of a history: the model's messages, and all that follows until it speaks again.

Some faults are refused nearly everywhere, and are always mended. Others are accepted by many
providers, so they are mended only in the `strict` form, which is used after a refusal.
"""

import json
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from dsh_core import (
    Block,
    InputError,
    Message,
    Reasoning,
    Text,
    ToolCall,
    dump_json,
    load_json,
    replace,
)
from dsh_longtask_guard.keep_going.history_ids import CallIds
from dsh_longtask_guard.keep_going.runs import run_at_end

Fault: TypeAlias = Literal[
    "no-result", "no-call", "no-name", "id", "arguments", "empty", "order", "repeats"
]

NO_RESULT = (
    "[No result was recorded for this call. It may or may not have run: "
    "check before you rely on it or repeat it.]"
)
NO_CALL = (
    "[Output of a tool call that is no longer in the conversation. The user did not write it.]\n"
)
NO_TEXT = "(no text)"


@dataclass
class _Call:
    given: ToolCall
    reply: int
    """The position in the round of the message that makes it."""
    result: int | None = None


class Round:
    """`mended` is what to send. `ids` holds the ids of earlier rounds, and gets this one's."""

    def __init__(self, messages: Sequence[Message], ids: CallIds, strict: bool) -> None:
        self.faults: set[Fault] = set()
        self._messages = messages
        self._ids = ids
        self._strict = strict
        self._used_ids: set[str] = set()
        self._calls = _paired_calls(messages)
        rebuilt = self._rebuilt()
        if strict and not self.faults and not self._results_follow_calls():
            self.faults.add("order")
        self.mended: Sequence[Message] = rebuilt if self.faults else messages

    def _rebuilt(self) -> list[Message]:
        """Each reply with its results straight after it, and then everything else."""
        calls_by_reply = defaultdict(list)
        for call in self._calls:
            calls_by_reply[call.reply].append(call)
        answers = {call.result for call in self._calls if call.given.name.strip()}
        rebuilt = []
        for at, message in enumerate(self._messages):
            if message.role == "assistant":
                rebuilt += self._reply_and_results(at, calls_by_reply[at])
            elif message.role != "tool":
                rebuilt.append(self._filled(message) if self._strict else message)
            elif at not in answers:
                self.faults.add("no-call")
                rebuilt.append(_as_text(message))
        return rebuilt

    def _reply_and_results(self, at: int, calls: Sequence[_Call]) -> list[Message]:
        reply = self._messages[at]
        waiting = iter(calls)
        blocks: list[Block] = []
        results = []
        for block in reply.content:
            if not calls and _is_signed_and_endless(block):
                self.faults.add("repeats")
                continue
            if not isinstance(block, ToolCall):
                blocks.append(block)
                continue
            call = next(waiting)
            if not block.name.strip():
                self.faults.add("no-name")
                continue
            sent = replace(block, id=self._id_for(block), arguments=self._arguments_of(block))
            blocks.append(sent)
            results.append(self._result_for(call, sent.id))
        mended = reply if tuple(blocks) == reply.content else replace(reply, content=tuple(blocks))
        if at == len(self._messages) - 1 and not calls:
            return [reply]  # The client wants the model to go on from it, so it may be empty.
        if self._strict or (calls and not results):
            return [self._filled(mended), *results]
        if not mended.extra and all(map(_is_blank, blocks)):
            self.faults.add("empty")
            return []
        # Where a plugin asked again, the reply is in the request only because of us.
        if not calls and self._messages[at + 1].plugin:
            return [self._filled(mended)]
        return [mended, *results]

    def _id_for(self, call: ToolCall) -> str:
        is_taken = call.id in self._used_ids or (self._strict and call.id in self._ids)
        call_id = call.id
        if is_taken or not call_id.strip():
            self.faults.add("id")
            call_id = self._ids.unused(call)
        self._used_ids.add(call_id)
        self._ids.add(call_id)
        return call_id

    def _arguments_of(self, call: ToolCall) -> str:
        # A client may have run a call with a slip in its JSON, and the model should still see it.
        is_cut = not call.arguments.rstrip().endswith("}")
        if not (is_cut or self._strict) or _is_object(call.arguments):
            return call.arguments
        self.faults.add("arguments")
        return _with_line_breaks_escaped(call.arguments) or "{}"

    def _result_for(self, call: _Call, call_id: str) -> Message:
        if call.result is None:
            self.faults.add("no-result")
            made = Message.of("tool", NO_RESULT, tool_call_id=call_id)
            reply_id = self._messages[call.reply].id
            return replace(made, id=f"{reply_id}-{call_id}-result", is_error=True)
        result = self._messages[call.result]
        if result.tool_call_id == call_id:
            return result
        self.faults.add("id")
        return replace(result, id=_copy_id(result), tool_call_id=call_id, source=None)

    def _filled(self, message: Message) -> Message:
        """It stays in its place, for providers that want the roles to alternate."""
        blocks = tuple(block for block in message.content if not _is_blank(block))
        if all(isinstance(block, Reasoning) for block in blocks):
            blocks += (Text(NO_TEXT),)
        if blocks == message.content:
            return message
        self.faults.add("empty")
        return replace(message, content=blocks)

    def _results_follow_calls(self) -> bool:
        messages = self._messages
        return all(
            message.role == "tool"
            for call in self._calls
            for message in messages[call.reply + 1 : call.result]
        )


def _paired_calls(messages: Sequence[Message]) -> list[_Call]:
    """Results with one id answer its calls in order. One with no id answers the first call left."""
    calls = [
        _Call(call, at)
        for at, message in enumerate(messages)
        if message.role == "assistant"
        for call in message.tool_calls
    ]
    waiting: dict[str, deque[_Call]] = defaultdict(deque)
    for call in calls:
        waiting[call.given.id].append(call)
    without_id = []
    for at, message in enumerate(messages):
        if message.role != "tool":
            continue
        if same_id := waiting.get(message.tool_call_id or ""):
            same_id.popleft().result = at
        elif not message.tool_call_id:
            without_id.append(at)
    unanswered = [call for call in calls if call.result is None]
    # Where the numbers differ, a guess could give a call another's result.
    if len(unanswered) == len(without_id):
        for call, at in zip(unanswered, without_id, strict=True):
            call.result = at
    return calls


def _as_text(result: Message) -> Message:
    blocks = (block for block in result.content if not _is_blank(block))
    return Message((Text(NO_CALL), *blocks), role="user", id=_copy_id(result))


def _copy_id(message: Message) -> str:
    """An edited message may change neither its role nor its call, so this one counts as new."""
    return f"{message.id}-mended"


def _is_blank(block: Block) -> bool:
    return isinstance(block, Text) and not block.text.strip()


def _is_signed_and_endless(block: Block) -> bool:
    """Signed reasoning could not be cut as it came. It goes back whole, or not at all."""
    run = run_at_end(block.text) if isinstance(block, Reasoning) and block.signature else None
    return run is not None and run.is_endless


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(load_json(arguments), dict)
    except InputError:
        return False


def _with_line_breaks_escaped(arguments: str) -> str | None:
    """None if that is not all that is wrong with them."""
    try:
        value = json.loads(arguments, strict=False)
    except (ValueError, RecursionError):
        return None
    return dump_json(value).decode() if isinstance(value, dict) else None
