"""Puts real calls in the place of their markup."""

import json

from dsh_core import NEW, ReasoningDelta, ToolCallDelta, join_text, new_call
from dsh_thinking_guard.copies import is_copied_in
from dsh_thinking_guard.dialects.dialect import Call
from dsh_thinking_guard.dialects.literals import parse_loose_json
from dsh_thinking_guard.dialects.values import properties_of, unwrapped
from dsh_thinking_guard.markup.runs import Part
from dsh_thinking_guard.stages.repeats import is_same_call, may_be_same_call, without_repeats
from dsh_thinking_guard.stages.scanning import Item, Piece
from dsh_thinking_guard.step import Step
from dsh_thinking_guard.tool_names import declared_name


class Restorer:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._deltas: dict[tuple[int, str], list[ToolCallDelta]] = {}
        self._copies: dict[str, bool] = {}

    @property
    def has_structured(self) -> bool:
        return bool(self._deltas)

    def note_structured(self, delta: ToolCallDelta) -> None:
        # Calls that a stage made share an index.
        key = (delta.index, delta.id if delta.index == NEW else "")
        self._deltas.setdefault(key, []).append(delta)

    def may_restore(self, part: Part) -> bool:
        names = [self._name(call) for call in part.calls]
        if not names or not all(map(self._step.may_restore, names)):
            return False
        if part.text not in self._copies:
            self._copies[part.text] = self._step.is_copy(part.text)
        return not self._copies[part.text]

    def without_result(self, items: list[Item], last_run: Piece) -> list[Item]:
        """All that follows an invented result rests on it, so it goes too."""
        if self._is_signed(last_run):
            return items
        self._step.report("invented")
        end = next(at for at, item in enumerate(items) if item is last_run) + 1
        rest = (
            i for i in items[end:] if not (isinstance(i, Piece) and i.channel is last_run.channel)
        )
        return [*items[:end], *rest]

    def restore(self, items: list[Item], runs: list[Piece]) -> list[Item]:
        """Each call is judged alone, so one that may not run stays text while the others run."""
        structured = [_whole_call(deltas) for deltas in self._deltas.values()]
        is_run = {id(piece) for piece in runs}
        calls: list[Call] = []
        restored: list[Item] = []
        for item in items:
            if isinstance(item, Piece) and id(item) in is_run:
                restored += self._take_calls(item, structured, calls)
            else:
                restored.append(item)
            if item is runs[-1]:
                restored += self._new_calls(calls, structured)
        return restored

    def _take_calls(self, piece: Piece, structured: list[Call], calls: list[Call]) -> list[Piece]:
        """Adds to `calls`, and returns what stays of the markup."""
        assert piece.run
        left: list[Part] = []
        for part in piece.run.parts:
            own = [self._unwrapped(call) for call in part.calls]
            if self.may_restore(part) and not self._is_in_doubt(part, own, structured):
                calls += own
            else:
                left.append(part)
        if self._is_signed(piece):
            return [piece]
        stays = any(part.calls for part in left)
        return [piece._replace(text="".join([part.text for part in left]))] if stays else []

    def _is_in_doubt(self, part: Part, calls: list[Call], structured: list[Call]) -> bool:
        """It is what a structured call writes to a file, or nearly a copy of that call."""
        if not structured:
            return False
        if is_copied_in(part.text, map(_arguments, self._deltas.values())):
            return True
        new = (call for call in calls if not _is_among(call, structured))
        return any(may_be_same_call(call, other) for call in new for other in structured)

    def _new_calls(self, calls: list[Call], structured: list[Call]) -> list[ToolCallDelta]:
        new = [call for call in calls if not _is_among(call, structured)]
        if len(new) < len(calls):
            self._step.report("echo")
        if new := without_repeats(new):
            self._step.report("call", len(new))
        return [new_call(call.name, json.dumps(call.arguments, ensure_ascii=False)) for call in new]

    def _unwrapped(self, call: Call) -> Call:
        name = self._name(call)
        return Call(name, unwrapped(call.arguments, properties_of(self._step.tools.get(name))))

    def _name(self, call: Call) -> str:
        step = self._step
        return declared_name(call.name, step.tools) if step.settings.mend_calls else call.name

    def _is_signed(self, piece: Piece) -> bool:
        return piece.channel is ReasoningDelta and self._step.signed


def _is_among(call: Call, others: list[Call]) -> bool:
    return any(is_same_call(call, other) for other in others)


def _arguments(deltas: list[ToolCallDelta]) -> str:
    return join_text(delta.arguments_delta for delta in deltas)


def _whole_call(deltas: list[ToolCallDelta]) -> Call:
    name = next((delta.name for delta in deltas if delta.name), "")
    arguments = parse_loose_json(_arguments(deltas))
    if isinstance(arguments, str):
        arguments = parse_loose_json(arguments)  # Some servers encode them twice.
    return Call(name, arguments if isinstance(arguments, dict) else {})
