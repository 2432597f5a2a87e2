"""Mends the structured calls of one reply: their ids, names and arguments."""

from collections.abc import Sequence

from dsh_core import ToolCall, new_call, replace
from dsh_thinking_guard.mending.arguments import Mended, mend_arguments
from dsh_thinking_guard.mending.incoming import IncomingCall
from dsh_thinking_guard.mending.schemas import Schema
from dsh_thinking_guard.mending.syntax import as_object, objects_in
from dsh_thinking_guard.repairs import Repair
from dsh_thinking_guard.step import Step
from dsh_thinking_guard.tool_names import declared_name


class Mender:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._owners: dict[str, int] = {}
        """By id, the block of the call that keeps it."""

    def schema(self, tool: str) -> Schema:
        return Schema(self._step.tools.get(tool) or {})

    def has_valid_head(self, call: ToolCall, index: int) -> bool:
        return bool(call.name) and self._name(call) == call.name and self._owns_id(call, index)

    def is_valid(self, call: ToolCall, index: int) -> bool:
        if not self.has_valid_head(call, index):
            return False
        mended = self._arguments(call.name, call.arguments)
        return mended is not None and not mended.repairs

    def mend(self, calls: Sequence[IncomingCall]) -> dict[int, list[ToolCall]]:
        """By block, what takes the place of each call that changes."""
        wholes = {call.index: whole for call in calls if (whole := call.whole())}
        changed: dict[int, list[ToolCall]] = {}
        named = self._without_nameless(wholes)
        for call in calls:
            if call.index not in wholes or call.sent == call.may_send == call.size:
                continue
            new = self._mend_one(call, named[call.index]) if call.index in named else []
            if new != [wholes[call.index]]:
                changed[call.index] = new
        return changed

    def _without_nameless(self, calls: dict[int, ToolCall]) -> dict[int, ToolCall]:
        """Some servers send a call's name in one call, and its arguments in the next."""
        named: dict[int, ToolCall] = {}
        last: int | None = None
        has_lost_arguments = False
        for index, call in calls.items():
            if self._name(call).strip():
                named[index] = call
                last = index
            elif last is not None and _completes(named[last].arguments, call.arguments):
                named[last] = replace(named[last], arguments=named[last].arguments + call.arguments)
                self._step.report("json")
            else:
                self._step.report("nameless")
                has_lost_arguments |= bool(call.arguments.strip("{} "))
        self._step.state.lost_a_call = has_lost_arguments or (bool(calls) and not named)
        return named

    def _mend_one(self, incoming: IncomingCall, call: ToolCall) -> list[ToolCall]:
        repairs: list[Repair] = []
        if not incoming.is_begun:
            if (name := self._name(call)) != call.name:
                call = replace(call, name=name)
                repairs.append("name")
            if not self._owns_id(call, incoming.index):
                call = replace(call, id=new_call("", "").id)
                repairs.append("id")
        if incoming.is_rewritten() and not self._arguments(call.name, incoming.streamed()):
            # The adapter may have closed a cut string, and we must not help that to run.
            call = replace(call, arguments=incoming.streamed())
        mended = self._arguments(call.name, call.arguments)
        if mended is None or not mended.arguments[0].startswith(incoming.sent_text()):
            mended = Mended([call.arguments], [])
        for repair in [*repairs, *mended.repairs]:
            self._step.report(repair)
        return [replace(call, arguments=arguments) for arguments in mended.arguments]

    def _arguments(self, name: str, text: str) -> Mended | None:
        if not text and self._step.in_dsh:  # DSH reads that as no arguments.
            return None
        return mend_arguments(text, self.schema(name), self._step.was_shown)

    def _name(self, call: ToolCall) -> str:
        """Kimi's ids hold the name too."""
        in_id = not call.name and call.id.startswith("functions.")
        name = declared_name(call.id if in_id else call.name, self._step.tools)
        return name if self._step.may_call(name) else call.name

    def _owns_id(self, call: ToolCall, index: int) -> bool:
        return bool(call.id) and self._owners.setdefault(call.id, index) == index


def _completes(start: str, rest: str) -> bool:
    return as_object(start) is None and bool(objects_in(start + rest))
