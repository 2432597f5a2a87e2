"""The markers that begin and end a thought: think tags and Harmony's channel tokens."""

import re
from typing import Literal, NamedTuple, TypeAlias

from dsh_thinking_guard.markup.cursor import Token
from dsh_thinking_guard.markup.quoting import Place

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
_IS_SUBJECT = re.compile(" [a-z]| ?(?:标签|标记|之[前后]|[前后]面)")
_GOES_ON = re.compile(f"{_IS_SUBJECT.pattern}|[,.;:)，。；：、）]")
_SPACED_WORD = re.compile(r" [^\W\dA-Z]")
_LEADS_IN = re.compile(r"[以是用在到个和与或把按]\**$")
_NAMES_OPENER = re.compile(
    r" (?:is|tags?|and|blocks?|opens|starts|marks) | ?(?:标签|标记|[和与] ?<)| 是"
)
_ON_DISPLAY = re.compile(r"^\s*(?:[-*+]|\d+[.)]|#+) $|(?:^|\s)\*+$")
"""The tag begins a list item, a heading or emphasis."""


Role: TypeAlias = Literal["open", "close", "end"]


class Tag(NamedTuple):
    role: Role
    harmony: bool
    doubtful: bool
    """It may be talked about rather than used: it sits inside a sentence or on a set-off line."""


def read_tag(marker: re.Match[str], place: Place, after: str) -> Tag:
    """`after` is the next few characters on the tag's line."""
    role: Role = "open" if marker["open"] else "close" if marker["close"] else "end"
    harmony = "|" in marker[0]
    in_cell = place.before.rstrip().endswith("|") and after.lstrip().startswith("|")
    if in_cell or _ON_DISPLAY.search(place.before):
        mentioned = True
    elif _SENTENCE_END.search(place.before):
        mentioned = role != "end" and bool(
            (_IS_SUBJECT if role == "close" else _NAMES_OPENER).match(after)
        )
    else:
        spaced = place.before.endswith(" ") and bool(harmony or _SPACED_WORD.match(after))
        mentioned = spaced or bool(
            _GOES_ON.match(after) or (after and _LEADS_IN.search(place.before))
        )
    return Tag(role, harmony, place.set_off or mentioned)
