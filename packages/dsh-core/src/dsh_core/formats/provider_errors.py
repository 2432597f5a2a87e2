"""Reads a provider's error, whatever its form, as a `ProviderError`."""

from typing import Any

from dsh_core.formats.error_bodies import ErrorBody, read_body
from dsh_core.formats.error_wordings import kind_of_wording, token_counts
from dsh_core.model.provider_error import ErrorKind, ProviderError
from dsh_core.model.text import clip

_MAX_MESSAGE_CHARS = 2_000
_TOO_LARGE = 413
_BAD_REQUEST = (400, 422)
_NEVER_THE_REQUEST = (401, 402, 403, 407, 408, 409, 429)


def read_error(status: int | None, body: bytes | str | dict[str, Any] | None) -> ProviderError:
    """Classify an error response. `status` is `None` for an error inside a stream."""
    error = read_body(body)
    kind = _kind(status, error)
    message = clip(error.message, _MAX_MESSAGE_CHARS)
    if kind != "size":
        return ProviderError(kind, message, status)
    limit, requested = token_counts(error.text)
    return ProviderError(kind, message, status, limit, requested)


def error_from_exception(error: BaseException) -> ProviderError:
    """Classify what the openai or anthropic client, or pydantic-ai, raised."""
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        status = None
    body = getattr(error, "body", None)
    if status is None and not body:
        # The provider did not answer, so these words are not its own.
        message = str(error) or type(error).__name__
        return ProviderError("other", clip(message, _MAX_MESSAGE_CHARS))
    return read_error(status, body or str(error))


def _kind(status: int | None, error: ErrorBody) -> ErrorKind:
    if status is None or status < 400:
        status = error.status
    if status in _NEVER_THE_REQUEST:
        return "other"
    if status == _TOO_LARGE:
        return "size"
    kind = kind_of_wording(error.text)
    if kind is not None:
        return kind
    return "invalid" if status in _BAD_REQUEST else "other"
