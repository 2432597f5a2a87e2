"""Keeps credentials out of text that a plugin repeats, such as a preview or a snippet."""

from functools import cache
from importlib import import_module
from types import ModuleType

SECRET_MASK = "[REDACTED]"
"""What `mask_secrets` leaves in the place of a secret."""

# A slice may begin inside a private key, or end before the `@` that marks a URL's password.
_LOOK_BACK = 8_000
_LOOK_AHEAD = 300


def mask_secrets(text: str, start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with its secrets masked, including any that the slice cuts through.

    Pass the whole text and the bounds, since a text that was cut first may have lost the label.
    """
    end = len(text) if end is None else min(end, len(text))
    base = max(0, start - _LOOK_BACK)
    pieces: list[str] = []
    for first, last in find_secrets(text[base : end + _LOOK_AHEAD]):
        if base + last > start and base + first < end:
            pieces += [text[start : base + first], SECRET_MASK]
            start = base + last
    return "".join(pieces) + text[start:end]


def find_secrets(text: str, *, labelled_only: bool = False) -> list[tuple[int, int]]:
    """The start and end of each secret, in order and apart from each other.

    `labelled_only` is faster, and leaves out what only `is_secret_token` would tell.
    """
    find = _patterns().labelled_secrets if labelled_only else _patterns().all_secrets
    spans: list[tuple[int, int]] = []
    for first, last in sorted(find(text)):
        if spans and first <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], last))
        else:
            spans.append((first, last))
    return spans


def is_secret_token(word: str) -> bool:
    """Whether a word holds a credential that its form alone gives away, such as an API key."""
    return bool(_patterns().is_token(word))


@cache
def _patterns() -> ModuleType:
    """Compiling the patterns takes longer than start-up can spare."""
    return import_module("dsh_core.api.secret_patterns")
