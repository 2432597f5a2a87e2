"""A reply's calls with their results, in a form that tells whether two steps were the same."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

from dsh_core import Message, Opaque, ToolCall
from dsh_longtask_guard.context_size.calls import arguments_of, is_command_field
from dsh_longtask_guard.keep_going.inputs import without_notes
from dsh_longtask_guard.keep_going.waits import command_of

# Beside a command these only tell the person what it is for, in new words each time.
_REMARKS = ("description", "explanation", "justification")
_DURATION = re.compile(
    r"""
    (?<![\w.]) (?: \d++ (?:[.,]\d++)? [ ]?
        (?: [nµμum]?s | h | m | min(?:ute)?s? | (?:milli)?sec(?:ond)?s? | 毫?秒 ) (?![a-z]) [ ]? )+
    | (?i: duration | elapsed | took | time ) \w{0,12} "? [:=]? [ ]* \d[\d.:]*
    """,
    re.VERBOSE,
)
_OWN_DURATION = re.compile(
    r"""
    (?: (?:duration|took|(?:wall|execution|total) [ _] time) \w{0,12} "? [:=]? | \bin ) [ ]*
        \d+ (?:\.\d+ | (?=[ ]?ms\b))
    | (?: duration | took | wall [ ] time ) \w{0,12} "? [:=]? [ ]* \d+
    | ^Chunk[ ]ID:.*  # Codex numbers each piece of output.
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_CLOCK = re.compile(r"(?<![\d:])\d\d?:\d\d:\d\d(?:[.,]\d+)?")
_VERDICT = re.compile(r"(?i)error|fail|passed|success|exception|错误|失败")
_MEASURES_TIME = re.compile(
    r"(?i)\b(?:time|date|uptime|ping|perf|hyperfine|ps)\b|bench|timeit|time_"
)


@dataclass
class ToolStep:
    seq: int
    reply: Message
    calls: list[ToolCall]
    inputs: list[Message] = field(default_factory=list)
    """The results, and what came with them in the user's role, such as a screenshot."""

    @property
    def results(self) -> list[Message]:
        return [message for message in self.inputs if message.role == "tool"]

    @property
    def is_answered(self) -> bool:
        return len(self.results) >= len(self.calls)

    def repeats(self, earlier: "ToolStep") -> bool:
        """Results are read only where the calls agree, which few steps do."""
        return self._call_keys == earlier._call_keys and self._outcome == earlier._outcome

    @cached_property
    def _call_keys(self) -> list[str]:
        return sorted(map(_call_key, self.calls))

    @cached_property
    def _outcome(self) -> list[str]:
        is_timed = any(_MEASURES_TIME.search(f"{c.name} {command_of(c)}") for c in self.calls)
        return sorted(filter(None, (_input_key(message, is_timed) for message in self.inputs)))


def _call_key(call: ToolCall) -> str:
    arguments = arguments_of(call)
    if not isinstance(arguments, dict):
        return f"{call.name} {call.arguments}"
    if any(map(is_command_field, arguments)):
        arguments = {name: value for name, value in arguments.items() if name not in _REMARKS}
    return f"{call.name} {json.dumps(arguments, sort_keys=True)}"


def _input_key(message: Message, is_timed: bool) -> str:
    text = without_notes(message)
    text = text if is_timed else _without_timings(text)
    images = [block for block in message.content if isinstance(block, Opaque)]
    return f"{text} {images}" if images else text


def _without_timings(text: str) -> str:
    """Without how long the call took.

    Other times are news, as in a countdown or a growing log, unless they date a run that has ended.
    """
    bare = _DURATION.sub("", _CLOCK.sub("", text)) if _VERDICT.search(text) else text
    bare = _OWN_DURATION.sub("", bare)
    return bare if any(map(str.isalpha, bare)) else text
