"""Credentials with a form of their own: keys with a known prefix, and parts of an address."""

import re
from collections.abc import Iterator


def _token(prefix: str, rest: str) -> re.Pattern[str]:
    return re.compile(rf"({prefix}(?<![A-Za-z0-9]{prefix}){rest})")


_TOKENS = (
    _token("sk", r"(?:-(?=[\w-]{0,60}[\dA-Z])|_live_|_test_)[\w-]{16,}+"),
    _token("gh", r"[pousr]_\w{16,}+"),
    _token("github_pat_", r"\w{16,}+"),
    _token("glpat-", r"[\w-]{16,}+"),
    _token("xox", r"[a-z]-[\w-]{10,}+"),
    _token("hf_", r"[A-Za-z0-9]{30,}+"),
    _token("npm_", r"[A-Za-z0-9]{30,}+"),
    _token("A", r"(?:[KS]IA[A-Z0-9]{16}|Iza[\w-]{30,}+)"),
    _token("pypi-Ag", r"[\w-]{20,}+"),
    _token("whsec_", r"[\w+/]{20,}+"),
    re.compile(r"(eyJ(?<![\w-]eyJ)[\w-]{6,}+\.[\w-]{4,}+(?:\.[\w-]++)?)"),
)
_ANY_TOKEN = re.compile("|".join(pattern.pattern for pattern in _TOKENS))
_SHORTEST_TOKEN = 15

_PRIVATE_KEY = r"""
    ( -----BEGIN[ ] [A-Z ]{0,30} PRIVATE[ ]KEY [A-Z ]{0,9} -----
      (?: [^-] | -(?!----) ){0,7500}+ )
"""
_IN_URL = r"""
    ://
    (?: [^\s/:@]{0,128}+ : (?=[^\s/]{1,256}@)           # A password.
      | (?=[A-Za-z\d]{20,128}+@)                        # A key in the user's place.
      | hooks\.slack\.com/                              # A path that is itself a key.
      | [\w.-]{1,64}+ / (?: api/webhooks/ | bot(?=\d{6}) )
    )
    ( [^\s/]{1,256}(?=@) | [\w/:-]{1,256}+ )
"""
_AFTER_USER_OPTION = r"""
    -(?<=[ ]-) (?:u|-user) [ =] ["']? [^\s:/]{1,64}+ :
    (?! [$/] | \d++\b )                                 # A variable, a path or a group's id.
    ( [^\s"']{1,256}+ )
"""
_BEFORE_GO_ADDRESS = r": (?=[^\s:@]{1,128}+ @tcp\() (?![%$]) ([^\s:@]++)"
_IN_PGPASS = r"""
    : (?:[56]43\d|\*) : [\w*-]{1,64}+ : [\w.@-]{1,64}+ :   # Port, database and user.
    ( \S{1,256}+ ) (?![^\r\n])
"""
_ENCLOSED = (
    (":", re.compile(_IN_PGPASS, re.VERBOSE)),
    ("-----", re.compile(_PRIVATE_KEY, re.VERBOSE)),
    ("://", re.compile(_IN_URL, re.VERBOSE)),
    (" -", re.compile(_AFTER_USER_OPTION, re.VERBOSE)),
    ("@tcp(", re.compile(_BEFORE_GO_ADDRESS, re.VERBOSE)),
)


def is_token(word: str) -> bool:
    """Whether a word holds a credential that its form alone gives away."""
    return len(word) >= _SHORTEST_TOKEN and _ANY_TOKEN.search(word) is not None


def tokens(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _TOKENS:
        for match in pattern.finditer(text):
            yield match.span(1)


def enclosed_secrets(text: str) -> Iterator[tuple[int, int]]:
    for mark, pattern in _ENCLOSED:
        for match in pattern.finditer(text) if mark in text else ():
            yield match.span(1)
