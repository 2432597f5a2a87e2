"""Judges what follows a run of calls. After a real call, the model stops."""

import re
from enum import Enum, auto
from functools import cached_property

from dsh_thinking_guard.call_words import MAX_REMARK, announces_call, is_remark, reports_result
from dsh_thinking_guard.dialects.wrappers import deepseek_token
from dsh_thinking_guard.markup.cursor import Token
from dsh_thinking_guard.markup.runs import Run

_RESULT = Token(
    r"<(?:tool_(?:response|result|output)s?|function_(?:results?|response))[ >]"
    rf"|{deepseek_token('outputs? begin')}|<\|(?:tool_response|observation|START_TOOL_RESULT)\|?>"
    r"|<start_function_response>|<\|start\|>functions\.|\[TOOL_RESULTS\]|\[Tool [Rr]esult"
    r"|```tool_outputs?\s|(?:<\|im_end\|>\s?)?<\|im_start\|>(?:user|tool)"
    r"|(?:Observation|Tool (?:result|output|response)):|工具(?:返回|结果)[:：]"
)
"""How a model begins a result that it makes up."""
_SPECIAL_TOKEN = re.compile(
    r"<[^<>]{0,24}[｜|‖]|\[TOOL_CALLS\]|\]<\]minimax|<start_function_call>|to=functions\.\S*<\|"
)
_TOKEN_LIKE_TAG = re.compile(r"<(?:\w+[:_])?tool_?call>", re.IGNORECASE)
"""Some models have a token for it, but people and models also just type it."""
_NOTE = Token(r"<summary>[^<]{0,1000}</summary>")
_MAX_TAIL = 1100
_HEAD = 200
_LONG_SPACE = re.compile(r"(\s{8})\s+")


class Follows(Enum):
    NOTHING = auto()
    REMARK = auto()
    NOTE = auto()
    """A `<summary>`, which a model may be asked to write before each call. One has to follow."""
    RESULT = auto()
    """One that the model invented, as it did not stop to wait for the real one."""
    TEXT = auto()
    """The run is a part of the text."""


class Tail:
    """The text after one run, as far as it takes to judge it."""

    def __init__(self, run: Run, allows_remark: bool) -> None:
        start = run.text[:_HEAD]
        self._before = run.before
        self._has_special_tokens = allows_remark and bool(_SPECIAL_TOKEN.match(start))
        self._has_token_like_tag = allows_remark and bool(_TOKEN_LIKE_TAG.match(start))
        self._text = ""
        self._has_result_in_prose = False

    def add(self, text: str) -> None:
        if len(self._text) <= _MAX_TAIL:
            # A long run of white space is shortened, so that it is not copied again and again.
            self._text = _LONG_SPACE.sub(r"\1", (self._text + text).lstrip())

    @property
    def is_surely_text(self) -> bool:
        """`judge` will say so however the tail goes on, so the run need not wait."""
        if not self._text or _RESULT.begun.fullmatch(self._text):
            return False
        if _NOTE.begun.fullmatch(self._text.rstrip()):
            return False
        may_have_remark = self._has_special_tokens or self._has_token_like_tag
        may_become_remark = may_have_remark and len(self._text.rstrip()) <= MAX_REMARK
        return not may_become_remark and self.judge() is Follows.TEXT

    def judge(self) -> Follows:
        if not self._text:
            return Follows.NOTHING
        if self._has_result_in_prose or _RESULT.whole.match(self._text):
            return Follows.TEXT if self._may_be_example else Follows.RESULT
        if _NOTE.whole.fullmatch(self._text.rstrip()):
            return Follows.NOTE
        if not is_remark(self._text):
            return Follows.TEXT
        if self._has_special_tokens:
            return Follows.REMARK
        is_announced = announces_call(self._before) and announces_call(self._text)
        return Follows.REMARK if self._has_token_like_tag and is_announced else Follows.TEXT

    def judge_before_call(self) -> Follows:
        """The next call must not run if it rests on a result that the model made up in prose."""
        if self.judge() is Follows.REMARK and reports_result(self._text):
            self._has_result_in_prose = True
        return self.judge()

    @cached_property
    def _may_be_example(self) -> bool:
        """An example of a whole exchange looks the same, and the answer after it must stay."""
        return not announces_call(self._before)
