"""Short quotations of recorded text."""

from dsh_core import mask_secrets


def excerpt(text: str, start: int, end: int) -> str:
    """`text[start:end]` without secrets, on one line, with `…` where it was cut."""
    body = " ".join(mask_secrets(text, max(0, start), end).split())
    return "…" * (start > 0) + body + "…" * (end < len(text))
