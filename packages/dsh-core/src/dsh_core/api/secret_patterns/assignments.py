"""Secrets that are assigned to a telling name, as in `password=…`. They take lower-case text."""

import re
from collections.abc import Iterator

_BEARER = r"bearer[ ]++ (?=[a-z]{0,64}+[\d._~+/-]\w) ([\w.~+/=-]{8,}+)"
_AUTHORIZATION = r"""
    authorization \\?["']? [:=][ ]*+ \\?["']? (?:bearer|basic|token)[ ]++ ([\w.~+/=-]{8,}+)
"""
_HEADERS = {
    "bearer": re.compile(_BEARER, re.VERBOSE),
    "authorization": re.compile(_AUTHORIZATION, re.VERBOSE),
}
_VALUE = r"""
    \\?["']?
    (?P<sign> [ \t]{0,8}+ (?: := | :- | => | [:=：] ) [ \t]{0,8}+ | [ ](?=\S) )
    (?: \\?(?P<quote>["']) (?P<quoted> (?: (?!(?P=quote))[^\n] ){1,4096}+ )
      | (?P<bare> [^\s"'`,;&<>(){}\[\]]++ ) )
"""
_RANDOM_NEARBY = r"""
    \w{0,20}+
    (?: :\r?\n[ ]*+ | [^\w\n]{1,12}+ (?: [a-z_]{1,20}+ [^\w\n]{1,6}+ )?? )
    (?=[a-z\d]{16}) (?=[a-z]{0,40}+ \d++ [a-z]{1,40}+ \d)   # Letters and digits, well mixed.
    (?P<random> (?<=["'])[^"'\n]{1,4096}+ | [^\s"'`,;&<>]++ )
"""
_KEY_KINDS = ("api", "access", "secret", "private", "auth", "signing", "encryption", "account")
AFTER_KEY_KIND = "|".join(rf"(?<={kind}key)|(?<={kind}[_ -]key)" for kind in _KEY_KINDS)
_NEVER = "(?!)"
# Each word; what must follow it for any value to be secret; and the same for a random-looking one,
# which is less likely to be anything else and so may stand a word further on.
_NAMES = (
    ("token", "", ""),
    ("secret", "", ""),
    ("pass", "(?:word|wd|phrase|(?<=_pass))", "(?=word|wd|phrase|=)"),
    ("pwd", "(?<=_pwd)", ""),
    ("key", f"(?:{AFTER_KEY_KIND})", ""),
    ("credential", "s?", ""),
    ("密", "[码钥]", "[码钥]"),
    ("auth", _NEVER, "(?!or(?!iz))"),
    ("cookie", _NEVER, ""),
    ("sig", _NEVER, "(?==|nature=)"),
)
_PAIRS = {
    word: re.compile(f"{word}(?:{loose}{_RANDOM_NEARBY}|{strict}{_VALUE})", re.VERBOSE)
    for word, strict, loose in _NAMES
}
_PASSWORD_WORDS = ("pass", "pwd", "secret", "密")
# A password may hold punctuation. It ends with its word, or where the next parameter begins.
_REST_OF_PASSWORD = re.compile(
    r"""(?: [,;&<>(){}\[\]]{1,4}+ (?![\w ]{1,24}+[=:]|/) [^\s"'`,;&<>(){}\[\]]++ ){0,16}+""",
    re.VERBOSE,
)
_OPTION = re.compile(r"--[a-z-]*\Z")
REFERENCE = re.compile(r"[$%*=]|[a-z_]+(?:\.[a-z_]\w*)+[.!?]?\Z")
TYPE_OR_BLANK = frozenset(
    {"str", "string", "bytes", "bool", "boolean", "number", "none", "null", "true", "false"}
    | {"undefined", "await", "password", "secret", "token"}
)
_LONGEST_NAME = 200


def assigned_secrets(lower: str) -> Iterator[tuple[int, int]]:
    for word, pattern in _HEADERS.items():
        for match in pattern.finditer(lower) if word in lower else ():
            yield match.span(1)
    for word, pattern in _PAIRS.items():
        at = lower.find(word)
        while at >= 0 and (pair := pattern.search(lower, at)):
            at = pair.end()
            rest = _REST_OF_PASSWORD.match(lower, at)
            end = rest.end() if rest and word in _PASSWORD_WORDS else at
            if not pair["sign"] or _holds_secret(pair, end):
                at = end
                yield pair.start(str(pair.lastgroup)), at
            elif at - pair.start() < _LONGEST_NAME:
                at = pair.end("sign")  # The value may be the next name: "token token=…".


def _holds_secret(pair: re.Match[str], end: int) -> bool:
    """Tells `password=hunter2` from code such as `token = next_token()` or `secret: string`."""
    text = pair.string
    sign = pair["sign"]
    value = pair["quoted"] or pair["bare"]
    if sign == " " and not _OPTION.search(text, max(0, pair.start() - 24), pair.start()):
        return False
    if pair["quoted"]:
        return not value.startswith(("${", "{{", ")"))  # The quote may close a prompt.
    following = text[pair.end() : pair.end() + 1]
    if following in ("(", "[", "{", "<") or value in TYPE_OR_BLANK or REFERENCE.match(value):
        return False
    if not value.replace("_", "").isalpha():
        return end - pair.start("bare") >= 4
    if sign in ("=", " "):
        return following not in (",", ")")
    is_password = text.startswith(_PASSWORD_WORDS, pair.start())
    return (is_password or len(value) >= 32) and following in ("", "\r", "\n")
