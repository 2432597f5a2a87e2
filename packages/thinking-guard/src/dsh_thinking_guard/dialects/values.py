"""Gives a type to argument values that were written as bare text."""

import json
import math
from typing import Any

from dsh_core import Json

MAX_DEPTH = 100
"""Deeper JSON is not read. Python's own limit differs between versions."""
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


# Not strict, because models leave raw line breaks in strings.
_decode = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite).decode


def parse_json(text: str, otherwise: Any) -> Any:
    try:
        value = _decode(text)
    except (ValueError, RecursionError):
        return otherwise
    return otherwise if _too_deep(value) else value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, (dict, list))]
        if not nested:
            return False
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    return True


def typed(text: str, schema: object) -> Any:
    """Text where the schema allows a string, and otherwise JSON if it is that."""
    types = _types(schema)
    if "string" in types:
        value = parse_json(text, text) if len(types) > 1 else text
        other = {type(None): "null", list: "array", dict: "object"}.get(type(value))
        return value if other in types else text
    return parse_json(_PYTHON_WORDS.get(text.strip(), text) if types else text, text)


def unwrapped(arguments: Json, schemas: Json) -> Json:
    """Undoes the packing of all arguments into one parameter that the tool does not have."""
    if len(arguments) == 1 and schemas:
        ((key, value),) = arguments.items()
        if key in ("arguments", "input") and key not in schemas:
            inner = parse_json(value, None) if isinstance(value, str) else value
            return inner if isinstance(inner, dict) else arguments
    return arguments


def _types(schema: object) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    types = {name for name in _listed(schema.get("type")) if isinstance(name, str)}
    if any(isinstance(value, str) for value in [*_listed(schema.get("enum")), schema.get("const")]):
        types.add("string")
    options = [option for key in ("anyOf", "oneOf", "allOf") for option in _listed(schema.get(key))]
    return types.union(*map(_types, options))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
