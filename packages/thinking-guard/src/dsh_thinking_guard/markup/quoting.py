"""Follows Markdown and quotation marks, to tell markup that is used from markup that is shown."""

import re
from typing import NamedTuple

_DIRECTED = {"“": "”", "「": "」", "『": "』", "«": "»", "<code>": "</code>", "<pre>": "</pre>"}
_PAIRS = _DIRECTED | {'"': '"', "'": "'", "‘": "’"}
_ENCLOSURES = _DIRECTED | {"<blockquote>": "</blockquote>", "<!--": "-->"}
# A parameter is prose only when its call could not be read, and what it holds is still a value.
_ENCLOSURES |= {"<parameter>": "parameter>", "<arg_value>": "</arg_value>"}
_ELEMENT = (
    r"<(?:[｜|‖ ]{1,6}DSML[｜|‖ ]{1,6})?(code|pre|blockquote|parameter)(?:[ =][^<>]{0,200})?>"
)
_MARKS = re.compile(
    "|".join([r"\\[`\"]", "`+", _ELEMENT, *map("|".join, (_PAIRS | _ENCLOSURES).items())])
)
_LIST_MARKER = r"(?:(?:[-*+]|\d{1,9}[.)]) {1,4})?"
_FENCE = re.compile(rf"([ \t]*{_LIST_MARKER})(`{{3,}}|~{{3,}})")
_SET_OFF = re.compile(rf" {{4}}| {{0,3}}(?:\t|{_LIST_MARKER}>)")
_LANGUAGE = re.compile(r"[\w+-]*\s*")
_CLOSES_SPAN = re.compile(r"[^`\n]*(?<! )`+(?![`A-Za-z0-9])")
_CONTEXT = 16


class Place(NamedTuple):
    """What surrounds a marker."""

    fenced: bool
    set_off: bool
    """On a line of indented code or of a block quote."""
    under_quote: bool
    """No blank line has ended a block quote, so Markdown counts this line as a part of it."""
    closers: tuple[str, ...]
    """What would end the code span and the quotation that are open."""
    opens_quote: bool
    """Only white space lies between an opening mark and here."""
    before: str
    """The end of the line so far."""
    unclosed: frozenset[str]
    """What would end the quotations and elements that are open, from earlier paragraphs too."""
    disputed: bool
    """A fence ended one from the reasoning, or else it began one that may still be open."""

    @property
    def mirror(self) -> str | None:
        """The mark that pairs with the character just before, whatever came earlier."""
        return "`" if self.before.endswith("`") else _PAIRS.get(self.before[-1:])


class Quoting:
    """Text is only collected until `place` is asked, so a reply without markers costs nothing."""

    def __init__(self) -> None:
        self._unread: list[str] = []
        self.add = self._unread.append
        self.reset()

    def reset(self) -> None:
        self._unread.clear()
        self._earlier: Quoting | None = None
        self._fence = self._span = self._quote = self._line = ""
        self._fence_indent = 0
        self._set_off = self._under_quote = self._on_fence_line = self._just_opened = False
        self._unclosed: frozenset[str] = frozenset()
        self._outside_span = self._quote, self._unclosed
        self._disputed = False

    def continue_from(self, earlier: "Quoting") -> None:
        """A server may cut a thought inside code, whose closing half then starts here."""
        self._earlier, earlier._earlier = earlier, None

    def open_span(self) -> str:
        """The backticks of a code span that the text so far breaks off in."""
        return self._span if self.place().before else ""

    def place(self) -> Place:
        text = "".join(self._unread)
        self._unread.clear()
        if earlier := self._earlier:
            self._earlier = None
            if _CLOSES_SPAN.match(text):
                self._span = earlier.open_span()
            if earlier.place().fenced:
                # Like a span, that fence quotes only if this text goes on to close it.
                self._span, text = earlier._fence, text.lstrip("\r\n")
        *lines, rest = text.split("\n")
        for line in lines:
            self._read(line, ends=True)
        self._read(rest, ends=False)
        # Some models put a marker right after a closing fence, with no line break.
        glued = self._fence if self._line == self._fence and not self._on_fence_line else ""
        return Place(
            fenced=bool(self._fence) and not glued,
            set_off=self._set_off,
            under_quote=self._under_quote,
            closers=tuple(filter(None, (self._span, self._quote, glued))),
            opens_quote=self._just_opened,
            before=self._line,
            unclosed=self._unclosed | {glued} if glued else self._unclosed,
            disputed=self._disputed,
        )

    def _read(self, text: str, ends: bool) -> None:
        starts = not self._line
        if starts:
            margin = _SET_OFF.match(text)
            self._set_off = bool(margin)
            self._under_quote |= bool(margin and margin[0].endswith(">") and not self._fence)
        fence = _FENCE.match(text) if starts else None
        if self._fence:
            self._read_fenced(text, fence if ends else None)
        elif fence and text.strip() == self._span:
            self._span, self._disputed = "", True
        elif fence and "`" not in text[fence.end() :]:
            self._open_fence(fence[2], len(fence[1]))
        elif starts and ends and not text.strip():
            self._end_paragraph()
        else:
            self._read_inline(text, ends)
        self._line = "" if ends else (self._line + text[-_CONTEXT:])[-_CONTEXT:]
        self._on_fence_line &= not ends

    def _read_fenced(self, text: str, fence: re.Match[str] | None) -> None:
        if "</think" in text:
            # If that ended a thought which left its fence open, the next fence begins an example.
            self._unclosed |= {self._fence}
        was_a_span = self._on_fence_line and self._fence in text
        if was_a_span or (
            fence
            and text.strip() == fence[2]
            and fence[2].startswith(self._fence)
            and len(fence[1]) < self._fence_indent + 4
        ):
            self._fence = ""

    def _open_fence(self, fence: str, indent: int) -> None:
        self._fence, self._fence_indent, self._on_fence_line = fence, indent, True
        self._end_paragraph()

    def _end_paragraph(self) -> None:
        if self._quote == '"':
            self._unclosed |= {self._quote}
        self._span = self._quote = ""
        self._just_opened = self._under_quote = False

    def _read_inline(self, text: str, ends: bool) -> None:
        opened_at = 0 if self._just_opened else None
        for match in _MARKS.finditer(text):
            mark, start, end = f"<{match[1]}>" if match[1] else match[0], *match.span()
            opened_at = None
            if self._span and mark.lstrip("\\") == self._span:
                self._span, (self._quote, self._unclosed) = "", self._outside_span
            elif mark[0] != "`":
                # Marks in a span count until it closes, since its backtick may be a stray one.
                before = text[start - 1] if start else self._line[-1:]
                if self._read_quote(mark, before, text[end : end + 1]) and not self._span:
                    opened_at = end
            elif not self._span:
                # Models also open a fence at the end of a sentence.
                if len(mark) > 2 and ends and _LANGUAGE.fullmatch(text, end):
                    return self._open_fence(mark, 0)
                self._span, opened_at = mark, end
                self._outside_span = self._quote, self._unclosed
        self._just_opened = opened_at is not None and not text[opened_at:].strip()
        return None

    def _read_quote(self, mark: str, before: str, after: str) -> bool:
        """Returns whether the mark opens a quotation."""
        self._unclosed -= {mark}
        if mark in _ENCLOSURES:
            self._unclosed |= {_ENCLOSURES[mark]}
        if self._quote:
            if mark == self._quote and not (mark in "'’" and _in_word(after)):
                self._quote = ""
        elif mark in _PAIRS and not (mark in "'\"" and _in_word(before)):
            self._quote = _PAIRS[mark]
            return True
        return False


def _in_word(character: str) -> bool:
    """Beside a Latin letter or a digit, a straight mark is an apostrophe or an inch sign."""
    return character.isascii() and character.isalnum()
