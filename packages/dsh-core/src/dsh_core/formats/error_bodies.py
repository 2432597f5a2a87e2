"""Finds what a provider says in the body of an error, through the wrappers that proxies add."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dsh_core.model.text import clip

# Only these keys are read. Others, such as `input` and `failed_generation`, echo the conversation.
_MESSAGE_KEYS = ("message", "Message", "msg", "detail", "error", "errors", "raw")
_WRAPPER_KEYS = ("metadata", "failure", "response")
_CODE_KEYS = ("code", "type", "__type", "status", "status_code")

_MAX_VALUES = 100
_MAX_CHARS = 4_000

_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_HTML_START = re.compile(r"\s*<(?:!doctype|html|head|body)", re.IGNORECASE)
_HTML_HEADING = re.compile(r"<(?:title|h1)[^<>]*>([^<]+)", re.IGNORECASE)


@dataclass
class ErrorBody:
    """The parts of an error, from the outermost wrapper inwards."""

    messages: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    """Names and statuses, such as `context_length_exceeded` and `400`."""
    limit: int | None = None
    requested: int | None = None
    """Token counts that come as fields, as in llama.cpp."""


def read_body(body: object) -> ErrorBody:
    reader = _Reader()
    if isinstance(body, bytes | bytearray):
        body = body.decode("utf-8-sig", "replace")
    reader.read(body)
    return reader.found


class _Reader:
    def __init__(self) -> None:
        self.found = ErrorBody()
        self._values_left = _MAX_VALUES

    def read(self, value: object) -> None:
        if self._values_left == 0:
            return
        self._values_left -= 1
        if isinstance(value, str):
            self._read_text(value)
        elif isinstance(value, Mapping):
            self._read_object(value)
        elif isinstance(value, list):
            for item in value[:_MAX_VALUES]:
                self.read(item)

    def _read_object(self, error: Mapping[str, Any]) -> None:
        for key in _CODE_KEYS:
            code = _short_text(error.get(key))
            if code:
                self.found.codes.append(code)
        self.found.limit = _count(error.get("n_ctx")) or self.found.limit
        self.found.requested = _count(error.get("n_prompt_tokens")) or self.found.requested
        place = error.get("loc")
        if isinstance(place, list):  # Servers built on FastAPI name the field apart.
            self._add(".".join(map(_short_text, place)) + ":")
        for key in (*_MESSAGE_KEYS, *_WRAPPER_KEYS):
            value = error.get(key)
            if value is not None and (key in _MESSAGE_KEYS or isinstance(value, Mapping)):
                self.read(value)

    def _read_text(self, text: str) -> None:
        if _HTML_START.match(text):
            heading = _HTML_HEADING.search(text)
            self._add(heading[1] if heading else "")
            return
        before, inner, after = _split_at_json(text)
        self._add(before)
        self.read(inner)
        self._add(after)

    def _add(self, text: str) -> None:
        text = clip(text.strip(), _MAX_CHARS)
        if text and text not in self.found.messages:
            self.found.messages.append(text)


def _split_at_json(text: str) -> tuple[str, Any, str]:
    """The text before an error in JSON, that error, and the text after it."""
    start = _JSON_START.search(text)
    if start is None:
        return text, None, ""
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder().raw_decode(text, start.start())
        first = value[0] if isinstance(value, list) else value
        if any(key in first for key in (*_MESSAGE_KEYS, *_WRAPPER_KEYS)):
            return text[: start.start()], value, text[end:]
    return text, None, ""


def _short_text(value: object) -> str:
    if isinstance(value, str):
        return value[:100]
    return "" if _count(value) is None else str(value)


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**10 else None
