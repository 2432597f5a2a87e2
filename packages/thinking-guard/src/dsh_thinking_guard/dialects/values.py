"""Gives a type to argument values that were written as bare text."""

from typing import Any

from dsh_core import Json
from dsh_thinking_guard.dialects.literals import JSON_WORDS, parse_json


def typed(text: str, schema: object) -> Any:
    """Text where the schema allows a string, and otherwise JSON if it is that."""
    types = types_of(schema)
    if "string" in types:
        value = parse_json(text, text) if len(types) > 1 else text
        other = {type(None): "null", list: "array", dict: "object"}.get(type(value))
        return value if other in types else text
    return parse_json(JSON_WORDS.get(text.strip(), text) if types else text, text)


def unwrapped(arguments: Json, schemas: Json) -> Json:
    """Undoes the packing of all arguments into one parameter that the tool does not have."""
    if len(arguments) == 1 and schemas:
        ((key, value),) = arguments.items()
        if key in ("arguments", "input") and key not in schemas:
            inner = parse_json(value, None) if isinstance(value, str) else value
            return inner if isinstance(inner, dict) else arguments
    return arguments


def properties_of(schema: object) -> Json:
    """The schema of each key of an object, as far as they are known."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def types_of(schema: object) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    types = {name for name in _listed(schema.get("type")) if isinstance(name, str)}
    if any(isinstance(value, str) for value in [*_listed(schema.get("enum")), schema.get("const")]):
        types.add("string")
    options = [option for key in ("anyOf", "oneOf", "allOf") for option in _listed(schema.get(key))]
    return types.union(*map(types_of, options))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
