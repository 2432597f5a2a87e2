"""Follows a reply's Markdown as it streams, to tell markup that is used from markup that is shown.

It never looks ahead. Where a model's Markdown can be read in two ways, it takes the one that
quotes more: a plugin that leaves text alone does less harm than one that acts on an example.
"""

import re
from collections.abc import Callable, Collection
from copy import copy
from typing import Literal, TypeAlias

from msgspec import Struct

LineKind: TypeAlias = Literal[
    "prose", "heading", "list", "table", "quote", "indented", "comment", "diff"
]

_CONTEXT = 600
"""How many characters a `Place` keeps of the text before it."""
_UNSETTLED = 128
"""The end of an unfinished line is read again each time, as more text may change its marks."""

_BULLET = r"(?:[-*+•]|\d{1,9}[.)])[ \t]{1,4}"
_LINE_KIND = re.compile(
    r"(?P<indented> {4}| {0,3}\t)"
    rf"| {{0,3}}(?:(?P<quote>(?:{_BULLET}){{0,4}}>)|(?P<list>{_BULLET})|(?P<table>\|)"
    r"|(?P<heading>#{1,6}[ \t])|(?P<comment>//|/\*)|(?P<diff>[+-](?!-)))"
)
_LINE_LEAD = re.compile(rf"[\s>]*(?:{_BULLET})?")
_FENCE_LINE = re.compile(r"(?P<indent>[ \t>]*)(?P<run>`{3,}|~{3,})[ \t]*(?P<language>[\w+#-]*)\s*")
_HUNK = re.compile(r"@@ |diff --git ")
_FILE_BODIES = (
    (re.compile(r"<{5,9}(?: |\s*$)|-{5,9} SEARCH"), r"[>+]{5,9}(?: .*)?"),
    (re.compile(r"\*\*\* Begin Patch"), r"\*\*\* End Patch"),
)
"""The line that begins the content of a file in an edit block, and the one that ends it."""

_QUOTATION_ENDS = {"“": "”", "「": "」", "『": "』", "«": "»", '"': '"', "'": "'", "‘": "’"}
_APOSTROPHES = ("'", "’")
_MARK = re.compile(
    r"""(?=[\\`~<\-/|"'“”「」『』«»‘’])(?:"""
    r"""(?P<escaped>\\[`"'\\])"""
    r"|(?P<run>`{1,64}|~{3,64})"
    r"""|(?<![^ \t])<<-? ?(?=['"]|(?<! )[A-Z]|EO[FT])['"]?(?P<delimiter>\w{2,32})['"]?"""
    r"(?=\s{0,8}(?:[|>&;)]|\d>|$))"
    r"""|(?P<enclosure><!--|-->|\"\"\"|''')"""
    r"|<(?P<slash>/)?(?P<name>[A-Za-z][\w:.-]{0,40})(?=[\s>]|/>|$)>?"
    r"|(?P<empty>/>)"
    r"|(?<= )(?P<cell>\|)(?= )"
    r"""|(?P<quote>["'“”「」『』«»‘’]))"""
)
_LANGUAGE = re.compile(r"[\w+#-]{0,32}\s{0,8}\Z")
_LINE_END = re.compile(r"(?:<code[^<>]{0,40}>|\s{0,8}\Z)")
_VOID_ELEMENTS = ("br", "hr", "img", "input", "link", "meta")
_QUOTING_ELEMENTS = ("blockquote", "code", "pre")


class Place(Struct, frozen=True):
    """What surrounds the end of the text so far."""

    before: str
    """The last 600 characters."""
    line_kind: LineKind
    fenced: bool
    """In a fenced code block."""
    in_file: bool
    """In the content of a file: a here-document, an edit block, a patch or a long string."""
    span: int
    """Numbers the code span that is open, or 0. A span ends with its line."""
    in_quotation: bool
    """A quotation mark is open in this paragraph."""
    in_element: bool
    """In `<code>`, `<pre>`, `<blockquote>`, a comment, or an element that began a line."""
    after_opening_mark: bool
    """The last character opened the code span or the quotation."""

    @property
    def line(self) -> str:
        """The current line, as far as `before` holds it."""
        return self.before.rpartition("\n")[2]

    @property
    def quoted(self) -> bool:
        """Whether markup here is shown to the reader, in any of the ways above."""
        return (
            self.fenced
            or self.in_file
            or self.span != 0
            or self.in_quotation
            or self.in_element
            or self.line_kind in ("quote", "indented", "comment", "diff")
        )


class Markdown:
    """`add` each piece of a text, and ask for the `place` when markup turns up.

    Text is only collected until then, so a reply without markup costs almost nothing. The answer
    does not depend on where the text was cut, or on how often it was asked for. Elements named in
    `ignore` do not quote their content.
    """

    def __init__(self, ignore: Collection[str] = ()) -> None:
        self._unread: list[str] = []
        self.add: Callable[[str], None] = self._unread.append
        self._ignore = ignore
        self.reset()

    def reset(self) -> None:
        """Forget the text so far."""
        self._unread.clear()
        self._reader = _Reader(self._ignore)
        self._before = ""
        self._line = ""
        self._line_at = 0

    def place(self) -> Place:
        """Where the end of the text so far stands."""
        text = "".join(self._unread)
        self._unread.clear()
        self._before = (self._before + text[-_CONTEXT:])[-_CONTEXT:]
        *lines, self._line = (self._line + text).split("\n")
        for line in lines:
            self._reader.read_to_end(line, self._line_at)
            self._line_at = 0
        if len(self._line) > 2 * _UNSETTLED:
            stop = self._reader.read(self._line, self._line_at, len(self._line) - _UNSETTLED)
            # One character stays, since a mark's meaning depends on the one before it.
            self._line = self._line[stop - 1 :]
            self._line_at = 1
        trial = copy(self._reader)
        trial.read(self._line, self._line_at, len(self._line))
        return trial.place(self._before, len(self._line))


class _Reader:
    """The state after some whole lines and the start of another."""

    def __init__(self, ignore: Collection[str]) -> None:
        self._ignore = ignore
        self._line_kind: LineKind = "prose"
        self._container: LineKind = "prose"
        """The list, block quote or diff that the next line may continue."""
        self._lead = 0
        """Where the line's content starts, after its bullet or quote marks."""
        self._fence = ""
        self._fence_indent = 0
        self._inner_fences = 0
        self._file_end = ""
        """A pattern for the line that ends the open file body."""
        self._span = ""
        self._span_count = 0
        self._span_may_fence = False
        self._quotation_end = ""
        self._opened_at = -1
        self._element = ""
        self._newest_element = ""
        self._element_ends: Literal["line", "paragraph", "closer"] = "line"

    def place(self, before: str, length: int) -> Place:
        in_string = self._element in ('"""', "'''")
        return Place(
            before=before,
            line_kind=self._line_kind,
            fenced=bool(self._fence),
            in_file=bool(self._file_end) or in_string,
            span=self._span_count if self._span else 0,
            in_quotation=bool(self._quotation_end),
            in_element=bool(self._element) and not in_string,
            after_opening_mark=self._opened_at == length,
        )

    def read(self, line: str, start: int, stop: int) -> int:
        """Reads the marks that end by `stop`, and returns where to go on. 0 starts a line."""
        self._opened_at = -1
        self._lead = -1
        if self._fence:
            return stop
        if start == 0:
            self._begin_line(line)
        for mark in _MARK.finditer(line, start):
            if mark.end() > stop:
                return min(mark.start(), stop)
            self._read_mark(mark)
        return stop

    def read_to_end(self, line: str, start: int) -> None:
        is_whole = start == 0 and len(line) <= 2 * _UNSETTLED
        if self._fence:
            if is_whole:
                self._read_fenced(line)
        elif self._file_end:
            if is_whole and re.fullmatch(self._file_end, line.strip()):
                self._file_end = ""
                self._end_paragraph()
        else:
            self.read(line, start, len(line))
            self._end_line(is_blank=is_whole and not line.strip())
        self._line_kind = "prose"

    def _begin_line(self, line: str) -> None:
        if self._file_end:
            return
        for first_line, last_line in _FILE_BODIES:
            if first_line.match(line):
                self._file_end = last_line
        lead = _LINE_LEAD.match(line, 0, _UNSETTLED // 2)
        self._lead = lead.end() if lead else 0
        found = _LINE_KIND.match(line)
        kind: LineKind = found.lastgroup if found else "prose"  # type: ignore[assignment]
        if self._container == "diff" or _HUNK.match(line):
            kind = "diff"
        elif kind == "prose" and self._container == "quote":
            kind = "quote"
        elif kind == "prose" and self._container == "list" and line.startswith(" "):
            kind = "list"
        self._line_kind = kind
        if kind in ("list", "quote") or _HUNK.match(line):
            self._container = kind
        elif kind not in ("diff", "indented") and line.strip():
            self._container = "prose"

    def _end_line(self, is_blank: bool) -> None:
        if self._span and self._span_may_fence:
            self._fence = self._span
            self._end_paragraph()
        elif is_blank or self._file_end:
            self._end_paragraph()
        self._span = ""
        if self._quotation_end in _APOSTROPHES:
            self._quotation_end = ""
        if self._element_ends == "line":
            self._element = ""

    def _end_paragraph(self) -> None:
        """A mark that is never closed must not quote all that follows."""
        self._span = ""
        self._quotation_end = ""
        if self._element_ends != "closer":
            self._element = ""
        if self._container != "list":
            self._container = "prose"

    def _read_fenced(self, line: str) -> None:
        found = _FENCE_LINE.fullmatch(line)
        if not found or not found["run"].startswith(self._fence):
            return
        if len(found["indent"]) >= self._fence_indent + 4:
            return
        # Models nest blocks without making the outer fence longer.
        if found["language"]:
            self._inner_fences += 1
        elif self._inner_fences:
            self._inner_fences -= 1
        else:
            self._fence = ""

    def _read_mark(self, mark: re.Match[str]) -> None:
        if self._file_end:
            return
        if mark["run"]:
            self._read_run(mark)
        elif self._span:
            # In a span a backslash escapes nothing.
            if mark[0] == "\\" + self._span:
                self._span = ""
        elif mark["quote"]:
            self._read_quotation_mark(mark)
        elif mark["name"]:
            self._read_tag(mark)
        elif mark["enclosure"]:
            self._read_enclosure(mark)
        elif mark["delimiter"]:
            self._file_end = mark["delimiter"]
        elif mark["cell"] and self._line_kind == "prose":
            self._line_kind = "table"
        elif mark["empty"] and self._element == self._newest_element:
            self._element = ""

    def _read_run(self, mark: re.Match[str]) -> None:
        run = mark["run"]
        leads = mark.start() == self._lead
        if self._span:
            if run == self._span:
                self._span = ""
        elif leads or run[0] == "`":
            self._span = run
            self._span_count += 1
            self._opened_at = mark.end()
            # Models also open a code block at the end of a sentence.
            ends_line = bool(_LANGUAGE.match(mark.string, mark.end()))
            self._span_may_fence = len(run) >= 3 and (leads or ends_line)
            self._fence_indent = mark.start() if leads else 0

    def _read_quotation_mark(self, mark: re.Match[str]) -> None:
        sign = mark[0]
        if self._quotation_end:
            is_apostrophe = sign in _APOSTROPHES and _in_word(mark.string, mark.end())
            if sign == self._quotation_end and not is_apostrophe:
                self._quotation_end = ""
        elif sign in _QUOTATION_ENDS and not (sign in "'\"" and _follows_word(mark)):
            self._quotation_end = _QUOTATION_ENDS[sign]
            self._opened_at = mark.end()

    def _read_tag(self, mark: re.Match[str]) -> None:
        name = mark["name"].lower()
        if mark["slash"]:
            if name == self._element:
                self._element = ""
            return
        # Only a tag that is still waiting for its `>` can turn out to be empty.
        self._newest_element = "" if mark[0].endswith(">") or self._element else name
        if self._element or name in _VOID_ELEMENTS or name in self._ignore:
            return
        if name in _QUOTING_ELEMENTS:
            self._element = name
            self._element_ends = "closer" if self._begins_block(mark) else "line"
        elif mark.start() == self._lead:
            # In the middle of a line, `List<String>` is likelier than an element.
            self._element = name
            self._element_ends = "paragraph"

    def _read_enclosure(self, mark: re.Match[str]) -> None:
        if mark[0] == self._element:
            self._element = ""
        elif not self._element and mark[0] != "-->":
            self._element = "-->" if mark[0] == "<!--" else mark[0]
            self._element_ends = "closer" if self._begins_block(mark) else "paragraph"

    def _begins_block(self, mark: re.Match[str]) -> bool:
        return mark.start() == self._lead or bool(_LINE_END.match(mark.string, mark.end()))


def _in_word(text: str, at: int) -> bool:
    character = text[at : at + 1]
    return character.isascii() and character.isalnum()


def _follows_word(mark: re.Match[str]) -> bool:
    """After a Latin letter or a digit, a straight mark is an apostrophe or an inch sign."""
    return mark.start() > 0 and _in_word(mark.string, mark.start() - 1)
