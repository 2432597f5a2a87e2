"""Text that may hold halves of surrogate pairs."""

from collections.abc import Iterable


def join_text(pieces: Iterable[str]) -> str:
    """Join deltas, making one character again of an emoji that was cut between two."""
    text = "".join(pieces)
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, keeping both ends."""
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"
