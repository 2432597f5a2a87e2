"""Follows a turn's tool steps, and finds the cycle that they end in."""

from collections import deque
from typing import NamedTuple

from dsh_core import Event, History, Message
from dsh_longtask_guard.keep_going.tool_steps import ToolStep

LONGEST_CYCLE = 5
_DSH_REMINDER = "repeat-tool-reminder"


class Cycle(NamedTuple):
    steps: list[ToolStep]
    """Its newest round."""
    rounds: int
    start: int
    """The seq of its first step."""


class CycleFinder:
    """It reads events and not messages, so pruning and compaction neither hide nor fake a cycle."""

    def __init__(self, history: History) -> None:
        self.reminded_at = -1
        """The seq of DSH's own last reminder about a repeated call."""
        self._read = _start_of_turn(history)
        self._clear()

    def follow(self, history: History) -> Cycle | None:
        """Call it between steps. Returns the cycle that reaches furthest back, if there is one."""
        for event in history.events[self._read :]:
            self._take(event)
        self._read = len(history.events)
        self._close_step()
        spans = {length: count + length for length, count in self._repeats.items() if count}
        if not spans:
            return None
        length = max(spans, key=lambda length: spans[length])
        span = spans[length]
        return Cycle(list(self._steps)[-length:], span // length, self._seqs[-span])

    def _clear(self) -> None:
        self._open: ToolStep | None = None
        self._steps: deque[ToolStep] = deque(maxlen=LONGEST_CYCLE)
        self._seqs: list[int] = []
        self._repeats = dict.fromkeys(range(1, LONGEST_CYCLE + 1), 0)
        """By distance, how many steps in a row have repeated the one that far before them."""

    def _take(self, event: Event) -> None:
        message = event.message
        if event.type == "turn/end":
            self._clear()
        elif message is None or message.plugin or event.replaces or event.before is not None:
            return
        elif is_dsh_reminder(message):
            self.reminded_at = event.seq
        elif message.role == "assistant" and message.tool_calls:
            self._close_step()
            self._open = ToolStep(event.seq, message, message.tool_calls)
        elif message.role == "assistant":
            return
        elif self._open:
            # A remark by the person makes its step unlike the others, and so ends the cycle.
            self._open.inputs.append(message)
        elif message.source_kind == "user":
            self._clear()

    def _close_step(self) -> None:
        step, self._open = self._open, None
        if step is None or not step.is_answered:
            return
        for distance, earlier in enumerate(reversed(self._steps), 1):
            self._repeats[distance] = self._repeats[distance] + 1 if step.repeats(earlier) else 0
        self._steps.append(step)
        self._seqs.append(step.seq)


def is_dsh_reminder(message: Message) -> bool:
    return message.source_kind == _DSH_REMINDER


def _start_of_turn(history: History) -> int:
    events = history.events
    return next((at for at in reversed(range(len(events))) if events[at].type == "turn/end"), 0)
