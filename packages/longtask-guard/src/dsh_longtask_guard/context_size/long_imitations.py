"""Stops a call that holds a stub, and is too long for `tool_call` to wait for."""

from collections import defaultdict

from dsh_core import Chunk, Finish, Hold, Output, Stage, Stop, ToolCall, ToolCallDelta, Words
from dsh_longtask_guard.context_size.imitations import LONGEST_CALL, imitating_field
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.texts import MARKER

_STOPPED = Words(
    "Stopped: a long call of {tool} had a placeholder in place of the real text, and did not run. "
    "Ask the model to read that text back and try again.",
    "已停止：一次很长的 {tool} 调用用占位文字代替了真实内容，未予执行。请让模型读回原文后重试。",
)


def watch_long_calls(ctx: GuardContext) -> list[Stage]:
    """A model that has seen no stub has none to copy."""
    return [_LongCalls(ctx)] if ctx.records.read("archive") else []


class _LongCalls:
    """From a stub's marker on it holds the reply, so the client never has the whole call."""

    order = 900

    def __init__(self, ctx: GuardContext) -> None:
        self._ctx = ctx
        self._hold = Hold()
        self._deltas: dict[tuple[int, str], list[ToolCallDelta]] = defaultdict(list)
        self._ends: dict[tuple[int, str], str] = defaultdict(str)
        """Of each call so far, since a marker may span deltas."""

    @property
    def held(self) -> int:
        return self._hold.size

    @property
    def wakes_on(self) -> frozenset[str] | None:
        return None if self._hold.chunks else frozenset()

    def feed(self, chunk: Chunk) -> Output:
        if type(chunk) is Finish:
            return self._finish()
        has_marker = type(chunk) is ToolCallDelta and self._completes_marker(chunk)
        if not (has_marker or self._hold.chunks):
            return None
        self._hold.add(chunk)
        return ()

    def _completes_marker(self, delta: ToolCallDelta) -> bool:
        key = (delta.index, delta.id)
        self._deltas[key].append(delta)
        text = self._ends[key] + delta.arguments_delta
        self._ends[key] = text[-len(MARKER) :]
        return MARKER in text

    def _finish(self) -> Output:
        held = self._hold.release()
        for deltas in self._deltas.values() if held else ():
            name = next((delta.name for delta in reversed(deltas) if delta.name), "")
            call = ToolCall("", name, "".join(delta.arguments_delta for delta in deltas))
            if len(call.arguments) > LONGEST_CALL and imitating_field(self._ctx, call) is not None:
                return [Stop(_STOPPED.say(self._ctx.language, tool=name))]
        return held
