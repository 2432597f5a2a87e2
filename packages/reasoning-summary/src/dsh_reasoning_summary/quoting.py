"""Where a `<summary>` tag is content: in quoted Markdown, in a doc comment, or as part of HTML."""

import re

from dsh_core import Place

_COMMENT_MARK = re.compile(r"(?://|/\*\*?|''')[ \t]*\Z|^\s*(?:\*|#+|--)\s*\Z|\\\Z")
_PARENT = re.compile(
    r"<details\b[^<>]*+>(?:\s++|<!--[^<>]*+>)*+\Z|<(?!summary)[a-z][^<>]*+(?<!/)>\Z", re.IGNORECASE
)


def is_content(place: Place) -> bool:
    return place.quoted or bool(_COMMENT_MARK.search(place.line)) or follows_parent(place)


def follows_parent(place: Place) -> bool:
    """Right after the opening tag of another element, such as `<details>`."""
    return _PARENT.search(place.before) is not None


def is_mid_sentence(place: Place) -> bool:
    last = place.line.rstrip(" \t")[-1:]
    return last.isalnum() or last in (",", "(", "，", "、", "（")
