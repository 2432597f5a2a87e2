"""Reads the token counts in an error about a request's size."""

import re
from typing import NamedTuple

# In these patterns `#` is a number, and the first pattern that matches is taken.
_LIMIT = (
    r"> # maximum",
    r"\d \+ \d+ > #",
    r"with # maximum context",
    r"(?:context|prompt|input|model) (?:length|size|window|limit)(?: is| of|:)?(?: only)? \(?#",
    r"(?:token limit:|tokens allowed|the limit of|configured limit of|max input tokens=) ?\(?#",
    r"should be \[1, #\]",
    r"must (?:be <=|have less than) #",
    r"\blimit #, requested",
)
_TOTAL = (
    r"total of (?:at least )?#",
    r"(?:requested|resulted in):? (?:about )?#(?! output)",
)
_INPUT = (
    r"# (?:input|inputs) tokens",
    r"(?:too long:|contains|has|context limit:|got=) ?(?:at least )?#(?! characters)",
    r"(?:token count|input length|input|request|prompt)(?: of| \(length)? \(?#",
    r"tokens\. given: #",
)
_OUTPUT = (
    r"# (?:output tokens|in the completion|in the output|max_new_tokens)",
    r"\d \+ # >",
    r"tokens is too large: #",
)

_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}\b)")
_NUMBER = r"\b(\d{1,10})\b(?! ?(?:bytes|[km]b|characters))"
_SIZE_OF_INPUT = re.compile(r"input length \(?\d+\)? exceeds")


class TokenCounts(NamedTuple):
    limit: int | None
    requested: int | None
    """Input and, where the provider counts it against the window, the room kept for output."""
    output: int | None


def token_counts(words: str) -> TokenCounts:
    """The counts in a result of `own_words`."""
    words = _THOUSANDS_SEPARATOR.sub("", words)
    output = _find(_OUTPUT, words)
    requested = _find(_TOTAL, words)
    input_tokens = _find(_INPUT, words)
    if requested is None and input_tokens is not None:
        requested = input_tokens + (output or 0)
    # "Input length" comes before the request's size as well as before the limit.
    limit = _find(_LIMIT, _SIZE_OF_INPUT.sub("", words))
    return TokenCounts(limit, requested, output)


def _find(patterns: tuple[str, ...], words: str) -> int | None:
    for pattern in patterns:
        found = re.search(pattern.replace("#", _NUMBER), words)
        if found is not None:
            return int(found[1])
    return None
