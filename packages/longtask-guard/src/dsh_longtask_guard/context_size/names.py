"""Picks the names that a stub lists, so that the model can go on using them exactly."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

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
_SHORTEST = 6
_LONGEST = 60


def names_in(text: str) -> Counter[str]:
    """File names, identifiers of several words and short hashes, and how often each occurs."""
    names: Counter[str] = Counter()
    for word, count in Counter(_WORD.findall(_ESCAPE.sub(" ", text))).items():
        if len(word) <= _LONGEST and "." in word and _FILE.fullmatch(word):
            names[word] = names.get(word, 0) + count
        elif len(word) >= _SHORTEST and not (word.isalpha() and word.islower()):
            for piece in word.replace("-", ".").split("."):
                if _SHORTEST <= len(piece) <= _LONGEST and _is_name(piece):
                    names[piece] = names.get(piece, 0) + count
    return names


def _is_name(word: str) -> bool:
    if _IDENTIFIER.search(word):
        return not _RANDOM.search(word)
    return bool(_SHORT_HASH.fullmatch(word))


def share_out(texts: Sequence[str], rooms: Sequence[int], shown: Iterable[str]) -> list[list[str]]:
    """For each text, the names that fit its room and are neither in `shown` nor given to another.

    A name that several texts hold is the likeliest to be needed again, so it goes first.
    """
    taken = set(names_in("\n".join(shown)))
    found = [names_in(mask_secrets(text)) for text in texts]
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
