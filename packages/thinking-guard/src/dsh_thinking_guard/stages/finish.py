"""Makes the finish say whether the reply has calls, since many clients go by that alone."""

from dsh_core import BlockStart, Chunk, Finish, Output, ToolCallDelta
from dsh_thinking_guard.step import Step

_PLAIN_BLOCKS = ("text", "reasoning", "tool-call")


class FinishStage:
    order = 150
    held = 0
    wakes_on: frozenset[str] = frozenset()

    def __init__(self, step: Step) -> None:
        self._step = step
        self._has_call = False
        self._stays = False

    def feed(self, chunk: Chunk) -> Output:
        if type(chunk) is ToolCallDelta:
            self._has_call = True
            self._stays |= chunk.index < 0  # The host sets the finish for a call that was made.
        elif type(chunk) is BlockStart:
            self._stays |= chunk.block_type not in _PLAIN_BLOCKS  # It may be a kind of call.
        elif type(chunk) is Finish and self._is_wrong(chunk):
            self._step.report("finish")
            return [chunk.with_calls(self._has_call)]
        return None

    def _is_wrong(self, finish: Finish) -> bool:
        if self._stays or not finish.complete or finish.says_calls == self._has_call:
            return False
        # OpenAI ends a call that `tool_choice` forced with `stop`, and DSH runs calls after either.
        allowed = self._step.request.allowed_tools
        is_forced = allowed is not None and len(allowed) <= 1
        return not (self._has_call and (is_forced or self._step.in_dsh))
