"""Edits to one sentence of reasoning: fillers, "Let me" openers and statements of intent."""

import re
import zlib
from typing import Literal

_FILLERS = re.compile(
    r"(?:(?:[Hh]m+|[Uu]hm?|[Uu]m+|[Ee]rm?|[Aa]h|[Ee]h)(?:[,.!?…]*(?:\s+|\Z)|[…—，]+)(?:[—–-] )?"
    r"|[嗯呃唔唉]+(?:[，,。.！!？?…、~～\s]+|\Z)|嗯++(?!哼))+"
)
_PLAIN_WORD = re.compile(r"[a-z]+(?:['’][a-z]+)?(?:[,;:.!?]?(?:\s|\Z))")
_LEAD = r"(?:(?:Now|So|OK|Okay|First|Next|Then),? |现在|那么?|好，)?"
_OPENER = re.compile(rf"({_LEAD})(?:([Ll]et me) (?!know\b)|([Ll]et['’]s) |(让我)(?!们))")
_SINGULAR = ("I'll", "I will", "I'm going to", "I should", "I need to", "Now I'll")
_PLURAL = ("We'll", "We should", "We need to", "We're going to")
_CHINESE = ("我来", "我先", "我得", "我需要", "接下来我")
_INTENT = re.compile(
    rf"{_LEAD}(?:(?:{'|'.join((*_SINGULAR, *_PLURAL, 'Let me', 'Let.s'))}) (?!not\b|never\b)"
    rf"|(?P<chinese>让我们?|{'|'.join(_CHINESE)}))".replace("'", "['’]"),
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"(?:(?:just|quickly|first|now|also) )?(?:take a (?:\w+ )?look|have a look|[a-z-]+)"
    r"(?: (?:it|this|that|them|things|again|now|first|next|out|up|at|into|about|more|further"
    r"|carefully|here))*\W*"
    r"|[先再来去]*(?:(\w)一?\1|看|查|想|试|检查|查看|确认|处理|分析|继续)(?:一下|下)?(?:它|这个|那个)?吧?\W*"
)
_MAX_INTENT, _MAX_CHINESE_INTENT = 60, 30


def strip_filler(sentence: str) -> str:
    if not (filler := _FILLERS.match(sentence)):
        return sentence
    rest = sentence[filler.end() :]
    # An identifier or a path keeps its case.
    return rest[0].upper() + rest[1:] if _PLAIN_WORD.match(rest) else rest


def rewrite_opener(sentence: str) -> str:
    """The wording follows from the sentence itself, so it is varied and yet repeatable."""
    if not (opener := _OPENER.match(sentence)):
        return sentence
    lead, rest = opener[1], sentence[opener.end() :]
    choices: tuple[str, ...] = _SINGULAR if opener[2] else _PLURAL if opener[3] else _CHINESE
    if lead:
        choices = tuple(words for words in choices if not words.startswith(("Now", "接下来")))
    words = choices[zlib.crc32(sentence.strip().encode(errors="replace")) % len(choices)]
    if opener[4]:
        return lead + words + rest.removeprefix(words[-1] if words[-1] in "来先" else "")
    return f"{lead}{words.lower() if lead and opener[3] else words} {rest}"


def intent_of(sentence: str) -> Literal["vague", "concrete"] | None:
    """For a short statement of intent, whether it names something to act on."""
    if not (intent := _INTENT.match(sentence := sentence.strip())):
        return None
    if len(sentence) > (_MAX_CHINESE_INTENT if intent["chinese"] else _MAX_INTENT):
        return None
    return "vague" if _VAGUE.fullmatch(sentence, intent.end()) else "concrete"
