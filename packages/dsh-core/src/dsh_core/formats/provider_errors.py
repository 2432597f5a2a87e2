"""Reads a provider's error, whatever its form, as a `ProviderError`."""

import re
from typing import Any

from dsh_core.formats.error_bodies import read_body
from dsh_core.formats.error_counts import token_counts
from dsh_core.formats.error_wordings import kind_of_wording, own_words
from dsh_core.model.provider_error import ErrorKind, ProviderError
from dsh_core.model.text import clip

_MAX_MESSAGE_CHARS = 2_000
_MAX_READ_CHARS = 8_000

_TOO_LARGE = 413
_BAD_REQUEST = (400, 422)
_NEVER_THE_REQUEST = (401, 402, 403, 407, 408, 409, 429)

_STATUS_AS_CODE = re.compile(r"(?:http_)?([45]\d\d)")
_STATUS_IN_WORDS = re.compile(r"(?:^|\b(?:error|code|status|http):? )\(?([45]\d\d)\b")
# In this order, because some providers call a bad key an invalid request too.
_STATUS_BY_NAME = (
    (401, re.compile(r"auth|permission|credential|api_key")),
    (429, re.compile(r"rate_?limit|resource_exhausted|throttling|quota")),
    (413, re.compile(r"request_too_large")),
    (400, re.compile(r"invalid_?(request|argument)|bad_?request|validation")),
)


def read_error(status: int | None, body: bytes | str | dict[str, Any] | None) -> ProviderError:
    """Classify an error. `status` is `None` for one that came inside a stream, or from DSH."""
    error = read_body(body)
    message = " ".join(error.messages)
    codes = [code.lower() for code in error.codes]
    said = own_words(clip("\n".join(error.messages), _MAX_READ_CHARS))
    words = " ".join([said, *codes])
    is_error_status = status is not None and status >= 400
    kind = _kind(status if is_error_status else _implied_status(codes, said), words)
    message = clip(message or " ".join(error.codes), _MAX_MESSAGE_CHARS)
    if kind != "size":
        return ProviderError(kind, message, status)
    counts = token_counts(said)
    limit = error.limit or counts.limit
    if limit and counts.output and counts.output >= limit:
        # `max_tokens` fills the window by itself, so no shorter history would fit.
        return ProviderError("other", message, status)
    return ProviderError(kind, message, status, limit, error.requested or counts.requested)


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


def _kind(status: int | None, words: str) -> ErrorKind:
    if status in _NEVER_THE_REQUEST:
        return "other"
    if status == _TOO_LARGE:
        return "size"
    # Any other status may hide a refusal: llama.cpp gives 500 for one, and OpenRouter 404.
    kind = kind_of_wording(words)
    if kind is not None:
        return kind
    return "invalid" if status in _BAD_REQUEST else "other"


def _implied_status(codes: list[str], words: str) -> int | None:
    """The status that the error would have had outside a stream, if its body tells."""
    for code in codes:
        as_code = _STATUS_AS_CODE.fullmatch(code)
        if as_code is not None:
            return int(as_code[1])
    in_words = _STATUS_IN_WORDS.search(words)
    if in_words is not None:
        return int(in_words[1])
    for status, names in _STATUS_BY_NAME:
        if any(names.search(code) for code in codes):
            return status
    return None
