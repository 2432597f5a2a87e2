"""Picks the names that a stub lists, so that the model can go on using them exactly."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from string import ascii_letters, digits

from dsh_core import mask_secrets

_WORD = re.compile(r"[\w-]+(?:\.[A-Za-z]{1,6}\b)?", re.ASCII)
_FILE = re.compile(
    r"[\w-]{2,}\.(?:py|go|rs|[cm]?[jt]sx?|jsonl?|ya?ml|toml|md|txt|sh|[ch](?:pp)?|java|kt|swift"
    r"|cs|rb|php|html|s?css|sql|xml|exs?|svelte|vue)"
)
_IDENTIFIER = re.compile(r"[a-z][A-Z]|[A-Za-z\d]_[A-Za-z]")
_SHORT_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f]{7,12}")
_RANDOM = re.compile(r"(?:\d+[A-Za-z]+){3}")
"""Digits and letters in turn, as in a key that has no label to be masked by."""
_ESCAPE = re.compile(r"\\[nrt]|\x1b\[[0-9;]*m")
_IN_A_TOKEN = f"{ascii_letters}{digits}_-.".encode()
_TO_SPACES = bytes(c if c in _IN_A_TOKEN else ord(" ") for c in range(256))
_SHORTEST_FILE = 4
_SHORTEST = 6
_LONGEST = 60


def _tokens(text: str) -> list[bytes]:
    """Splitting is many times quicker than a pattern, which then sees each token only once."""
    if "\\" in text or "\x1b" in text:
        text = _ESCAPE.sub(" ", text)
    return text.encode("ascii", "replace").translate(_TO_SPACES).split()


def _names_in(token: bytes) -> list[str]:
    """File names, identifiers of several words and short hashes."""
    if len(token) < _SHORTEST_FILE or token.isdigit() or (token.isalpha() and token[1:].islower()):
        return []
    names = []
    for word in _WORD.findall(token.decode()):
        if len(word) <= _LONGEST and "." in word and _FILE.fullmatch(word):
            names.append(word)
        else:
            pieces = word.replace("-", ".").split(".")
            names += [p for p in pieces if _SHORTEST <= len(p) <= _LONGEST and _is_name(p)]
    return names


def _is_name(word: str) -> bool:
    if _IDENTIFIER.search(word):
        return word.isalpha() or not _RANDOM.search(word)
    return bool(_SHORT_HASH.fullmatch(word))


def share_out(texts: Sequence[str], rooms: Sequence[int], shown: Iterable[str]) -> list[list[str]]:
    """For each text, the names that fit its room and are neither in `shown` nor given to another.

    A name that several texts hold is the likeliest to be needed again, so it goes first.
    """
    shown_tokens = set(chain.from_iterable(map(_tokens, shown)))
    taken = {name for token in shown_tokens for name in _names_in(token)}
    seen: set[bytes] = set()  # The texts of a batch share most of their tokens.
    new_in: dict[bytes, list[str]] = {}

    def new_names(text: str) -> dict[str, int]:
        tokens = _tokens(text)
        for token in set(tokens) - seen:
            seen.add(token)
            if (names := _names_in(token)) and not taken.issuperset(names):
                new_in[token] = [name for name in names if name not in taken]
        counts: dict[str, int] = {}
        for token in filter(new_in.__contains__, tokens):
            for name in new_in[token]:
                counts[name] = counts.get(name, 0) + 1
        return counts

    found = []
    for text in texts:
        names = new_names(text)
        # Secrets are slow to look for, and a text that adds no name can give none away.
        if names and (masked := mask_secrets(text)) != text:
            names = new_names(masked)
        found.append(names)
    holders = Counter(name for names in found for name in names)
    chosen: list[list[str]] = []
    for names, room in zip(found, rooms, strict=True):
        chosen.append([])
        for name in sorted(names, key=lambda name: (-holders[name], -names[name])):
            if name not in taken and len(name) < room:
                chosen[-1].append(name)
                taken.add(name)
                room -= len(name) + 1
    return chosen
