"""Holds a reply's calls back until it has ended, so that `tool_call` can judge them whole."""

from collections import Counter
from collections.abc import Set

from msgspec.structs import replace

from dsh_core.api.effects import Deny
from dsh_core.api.stage import new_call
from dsh_core.model.chunks import BlockStart, Chunk, Finish, ToolCallDelta
from dsh_core.model.jsonio import is_json
from dsh_core.model.messages import ToolCall
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.steps.original_reply import Draft, OriginalReply

_CallKey = int | str
"""The index of the provider's block, or the id of a call that a stage made."""


class CallGate:
    """It stands after the stages. From the first call on it holds everything, to keep the order."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        original: OriginalReply,
        removed_tools: Set[str],
        hold_all: bool,
    ) -> None:
        self.held: list[Chunk] = []
        self.denied: dict[str, str] = {}
        """By call id, the reason."""
        self._dispatcher = dispatcher
        self._original = original
        self._removed_tools = removed_tools
        self._judges = dispatcher.plugins_for("tool_call")
        limits = [plugin.spec.max_call_chars for plugin in self._judges]
        self._strict = bool(removed_tools) or None in limits or dispatcher.any_required()
        """Someone must see every call, whatever its size."""
        self.is_needed = self._strict or hold_all or bool(self._judges)
        self._limit = None if self._strict or hold_all else max(filter(None, limits), default=0)
        self._held_calls: dict[_CallKey, Draft] = {}
        self._held_chars = 0
        self._passed: dict[_CallKey, str] = {}
        """The ids of calls that were too long to wait for."""

    def hold_all(self) -> None:
        """From now on no new call passes before the end."""
        self.is_needed = True
        self._limit = None

    def feed(self, chunk: Chunk) -> list[Chunk]:
        """What may go on now."""
        if type(chunk) is ToolCallDelta and self._key(chunk) not in self._passed:
            self._held_calls.setdefault(self._key(chunk), Draft(chunk.kind)).add_call_delta(chunk)
            self._held_chars += len(chunk.arguments_delta)
        elif not self.held and not (type(chunk) is BlockStart and chunk.block_type == "tool-call"):
            return [chunk]
        self.held.append(chunk)
        too_long = self._limit is not None and self._held_chars > self._limit
        if too_long and len(self._held_calls) == 1:
            self._passed |= {key: draft.call_id for key, draft in self._held_calls.items()}
            return self._release()
        return []

    def judge(self, finish: Finish) -> list[Chunk]:
        """Call `tool_call`, which may do I/O. Returns what was held, with calls corrected."""
        calls = {key: self._whole(key, draft) for key, draft in self._held_calls.items()}
        ids = Counter([*self._passed.values(), *(call.id for call in calls.values() if call)])
        changed: dict[_CallKey, ToolCall | None] = {}
        for key, call in calls.items():
            if call is None:
                continue
            if finish.failed or not (finish.complete or is_json(call.arguments)):
                if self._strict:  # Nobody can judge half a call, and a client might still run it.
                    changed[key] = None
                continue
            judged, reason = self.verdict(call)
            if reason is not None:
                if not call.id or ids[call.id] > 1:  # The id is all that tells it from the others.
                    judged = replace(judged, id=new_call("", "").id)
                self.denied[judged.id] = reason
            if judged != call:
                changed[key] = judged
        return self._with_changes(self._release(), changed)

    def verdict(self, call: ToolCall) -> tuple[ToolCall, str | None]:
        """The call as plugins corrected it, and why it is denied if it is."""
        dispatcher = self._dispatcher
        for plugin in self._judges:
            limit = None if plugin.spec.required else plugin.spec.max_call_chars
            if not dispatcher.runs(plugin) or (limit is not None and len(call.arguments) > limit):
                continue
            context = dispatcher.gather(plugin, "tool_call", (ToolCall, Deny), _check, call=call)
            dispatcher.commit(context)
            answer = None if context.failed else context.answer
            if isinstance(answer, Deny):
                return call, self._deny(plugin.name, call, answer.reason)
            if isinstance(answer, ToolCall):
                call = replace(call, name=answer.name, arguments=answer.arguments)
        if call.name in self._removed_tools:
            return call, self._deny(CORE, call, f"The tool {call.name} is not available.")
        return call, None

    def _deny(self, plugin: str, call: ToolCall, reason: str) -> str:
        self._dispatcher.report(plugin, "deny", f"{call.name}: {reason}", {"brief": True})
        return reason

    def _whole(self, key: _CallKey, draft: Draft) -> ToolCall | None:
        """The call as the framer will build it. None for one that the provider took back."""
        source = self._original.source(key) if isinstance(key, int) else None
        block = draft.block()
        if source and block == source.draft.block():
            block = source.block()
        return block if isinstance(block, ToolCall) else None

    def _with_changes(
        self, chunks: list[Chunk], changed: dict[_CallKey, ToolCall | None]
    ) -> list[Chunk]:
        """Each changed call as one delta, in the place of its first."""
        out: list[Chunk] = []
        for chunk in chunks:
            if type(chunk) is not ToolCallDelta or self._key(chunk) not in changed:
                out.append(chunk)
            elif call := changed[self._key(chunk)]:
                changed[self._key(chunk)] = None
                extra = chunk.extra or call.extra
                out.append(ToolCallDelta(chunk.index, call.id, call.arguments, call.name, extra))
        return out

    def _key(self, delta: ToolCallDelta) -> _CallKey:
        source = self._original.source(delta.index)
        return delta.index if source and source.draft.kind == delta.kind else delta.id

    def _release(self) -> list[Chunk]:
        held = self.held
        self.held = []
        self._held_calls = {}
        self._held_chars = 0
        return held


def _check(answer: ToolCall | Deny) -> None:
    if isinstance(answer, Deny):
        if not isinstance(answer.reason, str) or not answer.reason.strip():
            raise TypeError("Deny needs a reason, which the model reads")
    elif not (answer.name and isinstance(answer.name, str) and isinstance(answer.arguments, str)):
        raise TypeError("a corrected call needs a name, and its arguments as JSON text")
