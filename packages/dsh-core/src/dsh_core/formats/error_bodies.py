"""Finds what a provider says in the body of an error."""

from typing import Any, NamedTuple


class ErrorBody(NamedTuple):
    message: str
    text: str
    status: int | None


def read_body(body: Any) -> ErrorBody:
    text = body.decode("utf-8", "replace") if isinstance(body, bytes) else str(body or "")
    return ErrorBody(text, text[:4_000].lower(), None)
