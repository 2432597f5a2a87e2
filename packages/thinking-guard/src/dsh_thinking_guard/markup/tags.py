"""Judges how well a thought's marker fits the place where it stands."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from dsh_core import Place
from dsh_thinking_guard.markup.cursor import Token, any_of
from dsh_thinking_guard.markup.pairs import PAIRS, Pair

TAG = Token(any_of(*(pair.opener for pair in PAIRS), *(pair.closer for pair in PAIRS)))
AFTER_TAG = 12
"""How many characters after a tag are read to judge it."""
SHOWN = "\ufffc"
"""Stands in the Markdown for markup that is only shown."""

_SENTENCE_END = re.compile(r"[.!?。！？…।؟][\"'”’)）」*`]*\s*\Z")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|etc|vs|cf|z\. ?B)\.\s*\Z", re.IGNORECASE)
_IS_A_NAME = r" ?(?:标签|标记|之[前后间]|[前后]面|[和与或及] ?[<\[]|タグ|태그)|['’]s\b|/[<\[]"
_PUNCTUATION = r" [—–(（|=→-]|[,.;:)!?](?: |\Z)|[，。；：、）—]"
_PARTICLE = (
    r" ?(?:是(?![的否])|表示|用[于来]|[은는을를]"
    r"|は(?![いじ])|[がをのに]|と(?![りてもこ])|で(?![はもきす]))"
)
"""It may follow a noun, or be the start of a word."""
_GOES_ON = re.compile(f"{_IS_A_NAME}|{_PUNCTUATION}|{_PARTICLE}")
_NAMES_OPENER = re.compile(
    rf" (?:is|was|tags?|tokens?|and|or|blocks?|opens|starts|marks)\b|{_IS_A_NAME}|{_PUNCTUATION}"
)
_STARTS_AFRESH = re.compile(r"\s*\Z| ?[A-Z<\[{#*`\d]")


class Fit(IntEnum):
    """From a tag that is talked about to one that stands where only a real one does."""

    MENTIONED = 0
    DOUBTFUL = 1
    """It ends a thought that is open only if no better closer follows."""
    LIKELY = 2
    """It ends a thought that is open."""
    CLEAR = 3
    """It needs no opener."""


class Tag(NamedTuple):
    text: str
    fit: Fit
    before: str = ""
    after: str = ""

    @property
    def opens(self) -> Pair | None:
        return _pair_opened_by(self.text)

    @property
    def opens_thought(self) -> bool:
        return self.opens is not None and self.opens.holds == "thought"

    @property
    def closes_thought(self) -> bool:
        return any(pair.holds == "thought" and pair.is_closed_by(self.text) for pair in PAIRS)

    @property
    def is_lone_closer(self) -> bool:
        """It proves that the text before it was a thought."""
        text = self.text + self.after
        return self.fit is Fit.CLEAR and any(pair.ends_unopened_thought(text) for pair in PAIRS)

    @property
    def sentence_goes_on(self) -> bool:
        return bool(_GOES_ON.match(self.after)) or _is_lower_case_word(self.after)


def ends_sentence(text: str) -> bool:
    tail = text.rstrip()[-16:]
    return bool(_SENTENCE_END.search(tail)) and not _ABBREVIATION.search(tail)


def read_tag(text: str, place: Place, after: str, is_last: bool) -> Tag:
    """`after` is the start of the rest of the tag's line. Nothing follows a tag that `is_last`."""
    tag = Tag(text, Fit.MENTIONED, place.before, after)
    if place.after_opening_mark:
        return tag
    fit = _opener_fit(tag, place) if tag.opens_thought else _closer_fit(tag, place)
    return tag._replace(fit=Fit.LIKELY if is_last and fit is Fit.DOUBTFUL else fit)


def _opener_fit(tag: Tag, place: Place) -> Fit:
    if place.quoted or place.line_kind != "prose" or _NAMES_OPENER.match(tag.after):
        return Fit.MENTIONED
    return Fit.DOUBTFUL if tag.sentence_goes_on else Fit.CLEAR


def _closer_fit(tag: Tag, place: Place) -> Fit:
    line = place.line
    starts_line = not line.strip()
    follows_sentence = ends_sentence(line)
    is_glued = not starts_line and not line[-1].isspace()
    if tag.sentence_goes_on:
        if follows_sentence and is_glued and tag.after.startswith(" ") and not place.quoted:
            return Fit.LIKELY  # The answer begins in lower case.
        return Fit.DOUBTFUL if starts_line or follows_sentence or is_glued else Fit.MENTIONED
    if place.fenced or place.in_file or place.line_kind == "indented":
        return Fit.DOUBTFUL
    if starts_line:
        return Fit.LIKELY if place.quoted or _is_introduced(place) else _plain_fit(place)
    # An earlier stray mark may have hidden that these two are a pair.
    is_between_marks = line[-1] in "`\"'" and tag.after.startswith(line[-1])
    if place.span or place.in_quotation or is_between_marks:
        return Fit.DOUBTFUL
    if follows_sentence:
        return Fit.LIKELY if place.quoted else _plain_fit(place)
    return Fit.LIKELY if is_glued and _STARTS_AFRESH.match(tag.after) else Fit.DOUBTFUL


def _plain_fit(place: Place) -> Fit:
    return Fit.CLEAR if place.line_kind == "prose" else Fit.LIKELY


def _is_introduced(place: Place) -> bool:
    """The line before ends in a colon, or is another tag on display."""
    previous = place.before.rstrip().rpartition("\n")[2].rstrip("* ")
    return previous.endswith((":", "：")) or previous.strip() == SHOWN


def _is_lower_case_word(text: str) -> bool:
    """Or a word of a script that has no capitals."""
    return text[:1] == " " and text[1:2].isalpha() and not text[1].isupper()


@lru_cache(maxsize=256)
def _pair_opened_by(marker: str) -> Pair | None:
    return next((pair for pair in PAIRS if pair.is_opened_by(marker)), None)
