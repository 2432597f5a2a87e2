"""Finds credentials, by their form or by the label beside them.

Every pattern starts with a fixed string, which `re` finds many times faster than a choice of
strings, and every repeat is possessive or bounded, so the time is linear.
"""

import re
from collections.abc import Iterator

_PEM_CHARS = 7_500


def _token(prefix: str, rest: str) -> re.Pattern[str]:
    return re.compile(rf"({prefix}(?<![A-Za-z0-9]{prefix}){rest})")


_SELF_EVIDENT = (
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
_ANY_TOKEN = re.compile("|".join(pattern.pattern for pattern in _SELF_EVIDENT))
_PEM_BODY = rf"(?:[^-]|-(?!----)){{0,{_PEM_CHARS}}}+"
_BY_SURROUNDINGS = (
    re.compile(rf"(-----BEGIN [A-Z ]{{0,30}}PRIVATE KEY[A-Z ]{{0,9}}-----{_PEM_BODY})"),
    # A URL's password, a key in its user's place, and the paths that are a webhook's or bot's key.
    re.compile(
        r"://(?:[^\s/:@]{0,128}+:(?=[^\s/]{1,256}@)|(?=[A-Za-z\d]{20,128}+@)"
        r"|hooks\.slack\.com/|[\w.-]{1,64}+/(?:api/webhooks/|bot(?=\d{6})))"
        r"([^\s/]{1,256}(?=@)|[\w/:-]{1,256}+)"
    ),
    re.compile(r"-(?<= -)(?:u|-user)[ =][\"']?[^\s:/]{1,64}+:(?![$/]|\d++\b)([^\s\"']{1,256}+)"),
)
# These run on lower-case text.
_SCHEME = r"(?:bearer|basic|token) ++"
_HEADERS = {
    "bearer": re.compile(r"bearer ++(?=[a-z]{0,64}+[\d._~+/-]\w)([\w.~+/=-]{8,}+)"),
    "authorization": re.compile(
        rf"authorization\\?[\"']?[:=] *+\\?[\"']?{_SCHEME}([\w.~+/=-]{{8,}}+)"
    ),
}
_VALUE = (
    r"""\\?["']?(?P<sign>[ \t]{0,8}+(?::=|=>|[:=：])[ \t]{0,8}+| (?=\S))"""
    r"""(?:\\?["'](?P<quoted>[^"'\n]{1,4096}+)|(?P<bare>[^\s"'`,;&<>(){}\[\]]++))"""
)
_KEY_KINDS = ("api", "access", "secret", "private", "auth", "signing", "encryption", "account")
_KEY = "|".join(rf"(?<={kind}key)|(?<={kind}[_ -]key)" for kind in _KEY_KINDS)
_RANDOM_NEARBY = (
    r"\w{0,20}+(?::\r?\n *+|[^\w\n]{1,12}+(?:[a-z_]{1,20}+[^\w\n]{1,6}+)??)"
    r"(?=[a-z\d]{16})(?=[a-z]{0,40}+\d++[a-z]{1,40}+\d)"
    r"""(?P<random>(?<=["'])[^"'\n]{1,4096}+|[^\s"'`,;&<>]++)"""
)
_NEVER = "(?!)"
# Each word; what must follow it for any value to be secret; and the same for a random-looking one,
# which is less likely to be anything else and so may stand a word further on.
_NAMES = (
    ("token", "", ""),
    ("secret", "", ""),
    ("pass", "(?:word|wd|phrase|(?<=_pass))", "(?=word|wd|phrase|=)"),
    ("pwd", "(?<=_pwd)", ""),
    ("key", f"(?:{_KEY})", ""),
    ("credential", "s?", ""),
    ("密", "[码钥]", "[码钥]"),
    ("auth", _NEVER, "(?!or(?!iz))"),
    ("cookie", _NEVER, ""),
    ("sig", _NEVER, "(?==|nature=)"),
)
_PAIRS = {
    word: re.compile(f"{word}(?:{loose}{_RANDOM_NEARBY}|{strict}{_VALUE})")
    for word, strict, loose in _NAMES
}
_OPTION = re.compile(r"--[a-z-]*\Z")
_REFERENCE = re.compile(r"[$%*=]|[a-z_]+(?:\.[a-z_]\w*)+[.!?]?\Z")
_TYPE_OR_BLANK = frozenset(
    {"str", "string", "bytes", "bool", "boolean", "number", "none", "null", "true", "false"}
    | {"undefined", "await", "password", "secret", "token"}
)


def is_token(word: str) -> bool:
    """Whether a word holds a credential that its form alone gives away."""
    return len(word) >= 15 and _ANY_TOKEN.search(word) is not None


def all_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The spans of both kinds, in no order and perhaps overlapping."""
    for pattern in _SELF_EVIDENT:
        for match in pattern.finditer(text):
            yield match.span(1)
    yield from labelled_secrets(text)


def labelled_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The spans that the text around them marks as secret."""
    for pattern in _BY_SURROUNDINGS:
        for match in pattern.finditer(text):
            yield match.span(1)
    # Lowering only ASCII keeps every offset.
    lower = text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")
    for word, pattern in _HEADERS.items():
        for match in pattern.finditer(lower) if word in lower else ():
            yield match.span(1)
    for word, pattern in _PAIRS.items():
        at = lower.find(word)
        while at >= 0 and (pair := pattern.search(lower, at)):
            at = pair.end()
            if not pair["sign"] or _holds_secret(pair):
                yield pair.span(str(pair.lastgroup))
            elif at - pair.start() < 200:  # The value may be the next name: "token token=…".
                at = pair.end("sign")


def _holds_secret(pair: re.Match[str]) -> bool:
    """Tells `password=hunter2` from code such as `token = next_token()` or `secret: string`."""
    text, sign, value = pair.string, pair["sign"], pair["quoted"] or pair["bare"]
    if sign == " " and not _OPTION.search(text, max(0, pair.start() - 24), pair.start()):
        return False
    if pair["quoted"]:
        return not value.startswith(("${", "{{"))
    following = text[pair.end() : pair.end() + 1]
    if following in ("(", "[", "{", "<") or value in _TYPE_OR_BLANK or _REFERENCE.match(value):
        return False
    if not value.replace("_", "").isalpha():
        return len(value) >= 4
    if sign in ("=", " "):
        return following not in (",", ")")
    is_password = text.startswith(("pass", "pwd", "secret", "密"), pair.start())
    return (is_password or len(value) >= 32) and following in ("", "\r", "\n")
