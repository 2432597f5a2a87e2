"""Secrets that a format sets beside their label without assigning them. They take lower-case text.

Each layout is tried where a label ends. Text may come with JSON's escapes, and with the line
numbers or diff marks that a tool put before each line.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dsh_core.api.secret_patterns.assignments import AFTER_KEY_KIND, REFERENCE, TYPE_OR_BLANK

_PASSWORD_LABELS = {
    "pass": r"""
        pass (?: word | wd | phrase | code | (?<=[_.-]pass)
               | (?<=requirepass) | (?<=storepass) | (?<=keypass) | (?<=dbpass)
               | (?<![a-z]pass) (?<![a-z-][ ]pass) (?=["']?[ ]?[:=>])   # A key, and not the verb.
             )""",
    "pw": r"pw (?: d (?<!oldpwd) | (?<![a-z]pw) | (?<=rootpw) | (?<=bindpw) )",
    "identified": r"""identified (?:[ ]with[ ]\w{1,40}+)? [ ]by (?=[ ]\\?["'])""",
    "密码": "密码",
    "口令": "口令",
}
_OTHER_LABELS = {
    "secret": "secret",
    "token": "token",
    "key": f"key (?:{AFTER_KEY_KIND})",
}
# `password_prod` holds a password, and `password_file` only says something about one.
_SUFFIX = r"(?: [_.-]? (?: \d{1,2} | prod(?:uction)? | dev | test | staging | admin | root ) )?"
_LABELS = {
    word: re.compile(rf"{label} {_SUFFIX} (?![a-z\d_])", re.VERBOSE)
    for word, label in (_PASSWORD_LABELS | _OTHER_LABELS).items()
}

_QUOTE = r"""\\?["'`]"""
_QUOTED = r"""
    \\?(?P<quote>["'`]) (?![),]) (?P<quoted> (?: (?!\\?(?P=quote))[^\n] ){1,256}+ ) \\?(?P=quote)
"""
_WORD = r"""(?P<bare> (?: (?!\\n)[^\s"'`] ){1,256}+ )"""
_ANY = rf"(?: {_QUOTED} | {_WORD} )"
_MARGIN = r"[ \t]{0,12}+ (?: (?:[\w./-]{1,120}[:-])? \d{1,7}+ [→:|\t-] )? [ \t+-]{0,80}+"
_NEW_LINE = rf"[ \t]{{0,8}}+ (?: \r?\n | \\n ) {_MARGIN}"
_GAP = rf"(?: {_NEW_LINE} | [ \t]{{0,16}}+ )"
_LINE_END = r"(?= [ \t]{0,8}+ (?: [\r\n\#] | \\n | \Z ) )"
_ELEMENT_TEXT = rf"(?:{_NEW_LINE})? (?:<!\[cdata\[)? (?P<quoted> [^<\n]{{1,256}}? ) (?:\]\]>)?"
_LOOK_BACK = 160


class _Layout(NamedTuple):
    after: re.Pattern[str]
    """What follows the label, with the value as `quoted` or `bare`."""
    before: re.Pattern[str] | None
    """What must precede the name that the label ends."""
    passwords_only: bool
    """Beside `token` or `secret`, this layout mostly holds something else."""
    takes_words: bool
    """A bare value counts even if it is a plain word."""


def _layout(
    after: str, before: str = "", *, passwords_only: bool = False, takes_words: bool = False
) -> _Layout:
    name = r"[\w.:-]{0,60}+ \Z"
    preceding = re.compile(f"(?:{before}) {name}", re.VERBOSE) if before else None
    return _Layout(re.compile(after, re.VERBOSE), preceding, passwords_only, takes_words)


_LAYOUTS = (
    # define('DB_PASSWORD', 'x')
    _layout(rf"{_QUOTE} [ ]?,{_GAP} {_QUOTED} \s{{0,8}}+[,)]", r"\w\(\s{0,40}+ \\?[\"']"),
    # setPassword("x")
    _layout(rf"\( [ ]? {_QUOTED} [ ]? \)", passwords_only=True),
    # <password>x</password>
    _layout(rf"(?:[ ][^<>\n]{{0,200}}+)? > {_ELEMENT_TEXT} {_GAP} </", "<"),
    # <key>password</key><string>x</string>
    _layout(rf"</(?:key|name|param-name)> {_GAP} <(?:string|(?:param-)?value)> {_ELEMENT_TEXT} </"),
    # name: DB_PASSWORD, and then value: x, in YAML, JSON, HCL or XML's attributes
    _layout(
        rf"""{_QUOTE}? ,? {_GAP} (?:type=\S{{1,20}}+[ ])? {_QUOTE}? (?:parameter)?value {_QUOTE}?
             [ ]{{0,16}}+ (?:=>|[:=]) [ ]{{0,8}}+ {_ANY}""",
        takes_words=True,
    ),
    # env["PASSWORD"] = "x", password: str = "x", password == "x"
    _layout(
        rf"""(?: {_QUOTE}\] | :?[ ]?&?(?:str|string|secretstr)\?? | \[\] )
             [ ]{{0,8}}+ ={{1,3}} [ ]? {_QUOTED}"""
    ),
    _layout(rf"[ ]? (?:[=!]==?|<-|\?=|\|\||\?\?) [ ]? {_QUOTED}", passwords_only=True),
    # pass: x, Pwd=x; **Password:** `x`, ${PASSWORD:-x}
    _layout(
        rf"""{_QUOTE}? \*{{0,2}}+ [ ]{{0,24}}+ (?: :-? | => | = | ： ) (?:\*\*)? [ \t]{{0,24}}+
             (?: {_QUOTED} | (?P<bare> [^\s"'`,;(){{}}\[\]<>]{{1,256}}+ ) (?![(\[{{<]) )""",
        passwords_only=True,
    ),
    # password: |, with x alone on the next line
    _layout(rf": (?:[ ][|>]-?)? {_NEW_LINE} {_ANY} {_LINE_END}", passwords_only=True),
    # machine h login u password x
    _layout(
        rf"[ \t]{{1,16}}+ {_ANY}",
        rf"\b (?: machine[ \t]++\S++ | default(?=\s++login) ) {_GAP} (?:login[ \t]++\S++ {_GAP})?",
        passwords_only=True,
        takes_words=True,
    ),
    # requirepass x, ENV DB_PASSWORD x, WITH PASSWORD 'x', "the password for it is x"
    _layout(
        rf"""(?: (?:[ ](?:for|of|to|on)(?:[ ]\S{{1,40}}+){{1,3}}?)? [ ](?:is|was|to):?[ ]
               | [ ]?[是为][ ：:]? | [ \t]{{1,24}}+ )
             {_ANY}""",
        passwords_only=True,
    ),
    # | password | x |
    _layout(rf"[`*]{{0,2}}+ [ ]{{0,40}}+ \| [ ]{{1,40}}+ {_ANY} [ ]{{1,40}}+ \|", r"\|[ \w`*]*"),
)
# The same pair as above, where a tool has sorted or reordered its fields.
_VALUE_BEFORE_NAME = re.compile(
    rf"""(?: -[ ] | \{{ {_GAP} | <\w++[ ] )
         {_QUOTE}? value {_QUOTE}? [ ]? [:=] [ ]? {_ANY} ,? {_GAP}
         {_QUOTE}? (?:name|key) {_QUOTE}? [ ]? [:=] [ ]? {_QUOTE}? [\w.-]{{0,60}}+ \Z""",
    re.VERBOSE,
)
_USER_AND_PASSWORD = rf"[ ]? {_QUOTE} [^\s\"'`]{{1,80}}+ {_QUOTE} ,[ ]? {_QUOTED} [ ]? \)"
_SIGN_INS = {
    word: re.compile(rf"{word}s? (?:[ ]?=[ ]?)? \( {_USER_AND_PASSWORD}", re.VERBOSE)
    for word in ("auth", "login", "credential")
}
_PLACEHOLDER = re.compile(
    r"""
      \$[{(] | \$[a-z_]+\Z | \{ | %[(s] | <.*>\Z | \[redacted | [*.…x]+\Z | \s*\Z
    | .*[:?][ ]?\Z                                                     # A prompt.
    | .*\b(?:password|token|secret)s?(?:[ .]|\Z)                       # A caption or a message.
    | (?:user_?(?:name|id)?|login|e-?mail|name|id|text|required|confirm\w*|\w*password_\w+)\Z
    """,
    re.VERBOSE,
)
_NO_PASSWORD = re.compile(
    r"""
      [\W\d]{0,5}\Z | [(\[/~\\-] | \.{1,2}/ | \w+://                     # A count, a path, a flag.
    | [^\W\d]+ (?:[-/'’.][^\W\d]+)* [.,;:!?)\]*]* \Z                   # Words and plain names.
    | [\w.]+[(\[=] | .*:\Z | [^\x00-\x7f]                              # Code, a key, or prose.
    | (?:argon2\w*|sha-?\d+|base64|utf-?8|pbkdf2|oauth2?|varchar\w*)\W*\Z
    """,
    re.VERBOSE,
)


def laid_out_secrets(lower: str) -> Iterator[tuple[int, int]]:
    for word, pattern in _LABELS.items():
        for label in pattern.finditer(lower) if word in lower else ():
            yield from _values_of(label, word in _PASSWORD_LABELS)
    for word, pattern in _SIGN_INS.items():
        for match in pattern.finditer(lower) if word in lower else ():
            if _is_secret(match, takes_words=True):
                yield _value_span(match)


def _values_of(label: re.Match[str], is_password: bool) -> Iterator[tuple[int, int]]:
    lower = label.string
    earliest = max(0, label.start() - _LOOK_BACK)
    for layout in _LAYOUTS:
        if layout.passwords_only and not is_password:
            continue
        match = layout.after.match(lower, label.end())
        if not (match and _is_secret(match, layout.takes_words)):
            continue
        if layout.before is None or layout.before.search(lower, earliest, label.start()):
            yield _value_span(match)
            return
    if lower.find("value", earliest, label.start()) >= 0:
        match = _VALUE_BEFORE_NAME.search(lower, earliest, label.start())
        if match and _is_secret(match, takes_words=True):
            yield _value_span(match)


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    return match.span("quoted" if match["quoted"] else "bare")


def _is_secret(match: re.Match[str], takes_words: bool) -> bool:
    value = match["quoted"] or match["bare"]
    if value in TYPE_OR_BLANK or _PLACEHOLDER.match(value):
        return False
    if match["quoted"]:
        return True
    return not REFERENCE.match(value) and (takes_words or not _NO_PASSWORD.match(value))
