"""One short spelling for a file, however it was written."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

_SEPARATOR = re.compile(r"[/\\]")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[/\\]")
_ROOT_SHARE = 0.9


def find_root(cwd: str | None, files: Iterable[str]) -> str:
    """The folder, with its last separator, that a card's paths are relative to.

    That is the session's directory, which the agent's tools resolve paths against. Without one it
    is the deepest folder that holds nearly all the absolute `files`, or else empty.
    """
    if cwd:
        return cwd.rstrip("/\\") + ("\\" if "\\" in cwd else "/") if cwd.strip("/") else ""
    uses = Counter(filter(_ABSOLUTE.match, files))
    held: Counter[str] = Counter()
    for path, count in uses.items():
        for separator in _SEPARATOR.finditer(path, 1):
            held[path[: separator.end()]] += count
    enough = _ROOT_SHARE * uses.total()
    return max((folder for folder, n in held.items() if n >= enough), key=len, default="")


def tails(path: str) -> Iterator[str]:
    """`b/c` and `c` for `a/b/c`."""
    return (path[match.end() :] for match in _SEPARATOR.finditer(path, 0, len(path) - 1))


def folders(path: str) -> Iterator[str]:
    """`a` and `a/b` for `a/b/c`."""
    return (path[: match.start()] for match in _SEPARATOR.finditer(path, 1))


class Spellings(dict[str, str]):
    """Maps a literal to its spelling relative to `root`. What is no path maps to itself."""

    def __init__(self, root: str, inferred: bool) -> None:
        # An inferred root may lie below the folder that the agent's relative paths start from.
        # Its last folder alone proves nothing: `app/` often holds a package `app/`.
        self._prefixes = (root, *list(tails(root))[:-1]) if inferred else (root,)

    def __missing__(self, literal: str) -> str:
        short = literal
        if ("/" in literal or "\\" in literal) and (" " not in literal or literal[1] == ":"):
            short = literal[2:] if literal.startswith(("./", ".\\")) else literal
            short = short.removeprefix(next(filter(short.startswith, self._prefixes), ""))
        self[literal] = short
        return short

    def shown(self, literals: Iterable[str]) -> set[str]:
        """All that a reader of `literals` knows: their short spellings, and the ends of paths."""
        known = set(map(self.__getitem__, literals))
        known.update([tail for s in known if "/" in s or "\\" in s for tail in tails(s)])
        return known
