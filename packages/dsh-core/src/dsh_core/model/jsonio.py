"""The project's one JSON codec.

msgspec is fast but refuses lone surrogates, which JavaScript leaves when it cuts an emoji. Those
documents take the standard library's path, so that the text survives.
"""

import json
from typing import Any, TypeAlias

import msgspec

from dsh_core.model.errors import InputError

Json: TypeAlias = dict[str, Any]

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
        raise InputError(f"not valid JSON: {error}") from None


def dump_json(value: Any) -> bytes:
    """Compact UTF-8 JSON on one line."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()
