"""Finds credentials, by their form or by the label beside them.

Every search starts with a fixed string, which `re` finds many times faster than a choice of
strings, and every repeat is possessive or bounded, so the time is linear.
"""

from collections.abc import Iterator

from dsh_core.api.secret_patterns.assignments import assigned_secrets
from dsh_core.api.secret_patterns.commands import command_passwords
from dsh_core.api.secret_patterns.forms import enclosed_secrets, tokens
from dsh_core.api.secret_patterns.forms import is_token as is_token
from dsh_core.api.secret_patterns.layouts import laid_out_secrets


def all_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The spans of both kinds, in no order and perhaps overlapping."""
    yield from tokens(text)
    yield from labelled_secrets(text)


def labelled_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The spans that the text around them marks as secret."""
    # Lowering only ASCII keeps every offset.
    lower = text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")
    yield from enclosed_secrets(text)
    yield from command_passwords(text)
    yield from assigned_secrets(lower)
    yield from laid_out_secrets(lower)
