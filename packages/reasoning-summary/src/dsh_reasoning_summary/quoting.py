"""Tells whether a tag at the end of the text so far is content: code, a comment, HTML or a quote.

It never looks ahead, since the text is still streaming.
"""

import re

_RECENT_CHARS = 400
_QUOTED_LINE = re.compile(r" {4}| *+\t|\s*+(?:>|//|/\*|'''|(?:\*|#++|--)\s*+$)")
_LINE_LEAD = re.compile(r"[\s>]*+(?:(?:[-*+]|\d++[.)])\s++)?")
_TOKEN = re.compile(r"(?P<run>`++|~{3,}+)|<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]*+)[^<>`]*+>")
_LANGUAGE = re.compile(r"[\w+#-]*+\s*+$")
_LINE_END = re.compile(r"(?:<code[^<>]*+>|\s*+$)")
_VOID_ELEMENTS = frozenset({"br", "hr", "img", "input", "link", "meta"})
_CODE_ELEMENTS = frozenset({"code", "pre"})

_COMMENT_MARKS = ("//", "/*", "/**", "'''", "<!--")
_OPENING_QUOTE = re.compile(r"""(?:(?<![^\s(\[=:,])["']|[“‘「『«\\])\Z""")
_PARENT = re.compile(
    r"<details\b[^<>]*+>(?:\s++|<!--[^<>]*+>)*+\Z|<(?!summary)[a-z][^<>]*+(?<!/)>\Z", re.IGNORECASE
)


class Quoting:
    def __init__(self) -> None:
        self.span = 0
        """Numbers the code span that is open, if any. A span ends with its line."""
        self.fence = ""
        """The run of backticks or tildes that opened the current code block."""
        self._spans = 0
        self._span_run = ""
        self._may_fence = False
        self._element = ""
        self._element_is_inline = False
        self._line_begun = self._line_quoted = False
        self._recent = ""

    def read(self, text: str) -> None:
        """Take the next text. It may end only where a tag begins or ends."""
        self._recent = (self._recent + text[-_RECENT_CHARS:])[-_RECENT_CHARS:]
        *lines, rest = text.split("\n")
        for line in lines:
            self._read_in_line(line)
            self._end_line(blank=not self._line_begun)
        self._read_in_line(rest)

    @property
    def quoted(self) -> bool:
        return bool(
            self.fence
            or self.span
            or self._element
            or self._line_quoted
            or self._recent.rstrip(" \t").endswith(_COMMENT_MARKS)
            or _OPENING_QUOTE.search(self._recent, len(self._recent) - 1)
            or self.after_parent
        )

    @property
    def after_parent(self) -> bool:
        """Right after the opening tag of another element, such as `<details>`."""
        return _PARENT.search(self._recent) is not None

    @property
    def starts_span(self) -> bool:
        return bool(self.span) and self._recent.endswith("`")

    @property
    def mid_sentence(self) -> bool:
        last = self._recent.rstrip(" \t")[-1:]
        return last.isalnum() or last in (",", "(", "，", "、", "（")

    def _read_in_line(self, text: str) -> None:
        first = not self._line_begun
        self._line_begun = self._line_begun or bool(text.strip())
        if self.fence:
            run = text.strip(" \t\r>")
            if first and run.startswith(self.fence) and not run.strip(self.fence[0]):
                self.fence = ""
            return
        if first and _QUOTED_LINE.match(text):
            self._line_quoted = True
        lead = _LINE_LEAD.match(text) if first else None
        for token in _TOKEN.finditer(text):
            leads = lead is not None and token.start() == lead.end()
            if token["run"]:
                self._read_run(token, leads)
            elif not self.span:
                self._read_element(token, leads)

    def _read_run(self, token: re.Match[str], leads: bool) -> None:
        run, text = token["run"], token.string
        if self.span:
            if run == self._span_run:
                self.span = 0
        elif (leads or run[0] == "`") and not text.endswith("\\", 0, token.start()):
            self._spans += 1
            self.span, self._span_run = self._spans, run
            # Models also open a code block at the end of a sentence.
            self._may_fence = len(run) >= 3 and (leads or bool(_LANGUAGE.match(text, token.end())))

    def _read_element(self, token: re.Match[str], leads: bool) -> None:
        name = token["name"].lower()
        if token["slash"]:
            if name == self._element:
                self._element = ""
        elif not (self._element or token[0].endswith("/>") or name in _VOID_ELEMENTS):
            # In the middle of a line, `List<String>` is likelier than an element.
            opens = name in _CODE_ELEMENTS or (leads and name != "summary")
            self._element = name if opens else ""
            self._element_is_inline = not (leads or _LINE_END.match(token.string, token.end()))

    def _end_line(self, blank: bool) -> None:
        if self.span and self._may_fence:
            self.fence = self._span_run
        if self._element_is_inline or (blank and self._element != "pre"):
            self._element = ""  # Else a tag that is never closed would quote all that follows.
        self.span = 0
        self._line_begun = self._line_quoted = False
