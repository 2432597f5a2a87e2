"""The markers that begin and end a thought: think tags and Harmony's channel tokens."""

import re
from typing import Literal, NamedTuple, TypeAlias

from dsh_thinking_guard.markup.cursor import Token

_CHANNEL = r"(?:<\|start\|>assistant)?<\|channel\|>"
CLOSER = Token(
    r"</think(?:ing)?>|<\|end\|>\s{0,2}<\|start\|>assistant"
    rf"|{_CHANNEL}(?:final|commentary) ?<\|message\|>"
)
TAG = Token(
    rf"(?P<open><think(?:ing)?>|{_CHANNEL}analysis ?<\|message\|>)"
    rf"|(?P<close>{CLOSER.pattern})|(?P<end><\|(?:end|return)\|>)"
)

_SENTENCE_END = re.compile(r"(?:^|[.!?。！？…])[\"'”’)）*`]*\s*$")
_GOES_ON = re.compile(r" [a-z]|[,.;:)，。；：、）]| ?(?:标签|标记|之[前后]|[前后]面)")
_LEADS_IN = re.compile(r"[以是用在到个和与或把按]$")


Role: TypeAlias = Literal["open", "close", "end"]


class Tag(NamedTuple):
    role: Role
    harmony: bool
    doubtful: bool
    """It may be talked about rather than used: it sits inside a sentence or on a set-off line."""


def inside_sentence(before: str, after: str) -> bool:
    """Judges a tag by the few characters on either side of it, on its line."""
    if _SENTENCE_END.search(before):
        return False
    spaced = before[-1] == " " and after[:1] == " " and after[1:2].isalpha()
    return bool((spaced and not after[1].isupper()) or _GOES_ON.match(after)) or bool(
        after and _LEADS_IN.search(before)
    )
