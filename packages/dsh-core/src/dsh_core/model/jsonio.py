"""The project's one JSON codec.

msgspec is fast but refuses lone surrogates, which JavaScript leaves when it cuts an emoji. Those
documents take the standard library's path, so that the text survives.
"""

import json
from typing import Any, TypeAlias

import msgspec

from dsh_core.model.errors import InputError

Json: TypeAlias = dict[str, Any]
"""A JSON object."""

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def load_json(data: bytes | str) -> Any:
    """Parse one JSON document, or raise `InputError`."""
    try:
        try:
            return _decode(data)
        except ValueError:
            return json.loads(data)
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError as error:
        if isinstance(data, bytes) and b"}\r{" in data:
            raise InputError("the lines end in CR alone; save them with LF or CRLF") from None
        raise InputError(f"not valid JSON: {error}") from None


def is_json(text: str) -> bool:
    try:
        load_json(text)
    except InputError:
        return False
    return True


def dump_json(value: Any) -> bytes:
    """Compact UTF-8 JSON on one line."""
    try:
        try:
            return _encode(value)
        except UnicodeEncodeError:
            return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()
    except RecursionError:  # A document may be shallow enough to parse, and too deep to write.
        raise InputError("the JSON is nested too deeply") from None
