"""Reads a tool's JSON schema. What it does not understand allows anything."""

from collections.abc import Iterator
from typing import Any

from dsh_core import Json
from dsh_thinking_guard.dialects.literals import JSON_WORDS, parse_json
from dsh_thinking_guard.dialects.values import properties_of

_MAX_STEPS = 200
"""Options and references that are followed for one value. A schema may refer to itself."""
_TYPE_NAMES: dict[type, set[str]] = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}
_NOT_STRING = set().union(*_TYPE_NAMES.values())


class Schema:
    """The schema of one tool's arguments."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self.properties = properties_of(root)
        required = root.get("required")
        names = required if isinstance(required, list) else []
        self.required = {name for name in names if isinstance(name, str)}

    def fits(self, arguments: Json) -> bool:
        """Whether they have each required key, and none that is unknown."""
        is_known = not self.properties or arguments.keys() <= self.properties.keys()
        return is_known and self.required <= arguments.keys()

    def retyped(self, value: Any, schema: object) -> Any:
        """`value`, with each string parsed that may not be one and parses to what may."""
        if isinstance(value, str) and (types := self._types_but_string(schema)):
            parsed = parse_json(JSON_WORDS.get(value, value), value)
            if types & _TYPE_NAMES.get(type(parsed), set()):
                value = parsed
        if isinstance(value, dict) and (option := self._only_option(schema, "object")):
            known = properties_of(option)
            return {key: self.retyped(member, known.get(key)) for key, member in value.items()}
        if isinstance(value, list) and (option := self._only_option(schema, "array")):
            items = None if "prefixItems" in option else option.get("items")
            return [self.retyped(member, items) for member in value]
        return value

    def keys_without_strings(self) -> set[str]:
        """The keys, at any depth, whose value is nowhere allowed to be a string."""
        fields = list(_fields_in(self._root))
        with_strings = {key for key, schema in fields if not self._types_but_string(schema)}
        return {key for key, _ in fields} - with_strings

    def _types_but_string(self, schema: object) -> set[str]:
        """The allowed types, if a string is surely not among them."""
        types = {name for option in self._options(schema) for name in _types(option)}
        return types if types <= _NOT_STRING else set()

    def _only_option(self, schema: object, kind: str) -> Json | None:
        options = [option for option in self._options(schema) if _types(option) & {kind, "any"}]
        return options[0] if len(options) == 1 else None

    def _options(self, schema: object) -> list[Json]:
        """A value must fit one of these. `{}` stands for whatever is not understood."""
        waiting = [schema]
        options: list[Json] = []
        for _ in range(_MAX_STEPS):
            if not waiting:
                return options
            option = waiting.pop()
            if not isinstance(option, dict):
                options.append({})
            elif "type" in option:
                options.append(option)
            elif isinstance(reference := option.get("$ref"), str):
                waiting.append(self._look_up(reference))
            elif isinstance(choices := option.get("anyOf") or option.get("oneOf"), list):
                waiting += choices
            elif isinstance(parts := option.get("allOf"), list) and len(parts) == 1:
                waiting += parts  # Older generators wrap a reference so, to give it a description.
            else:
                options.append(option)
        return [{}]

    def _look_up(self, reference: str) -> object:
        document, *path = reference.split("/")
        found: object = self._root if document == "#" else None
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found


def _types(option: Json) -> set[str]:
    given = option.get("type") or "any"
    # Gemini's schemas name types in capitals.
    return {str(name).lower() for name in (given if isinstance(given, list) else [given])}


def _fields_in(root: Json) -> Iterator[tuple[str, object]]:
    waiting: list[object] = [root]
    while waiting:
        part = waiting.pop()
        yield from properties_of(part).items()
        if isinstance(part, (dict, list)):
            waiting += part.values() if isinstance(part, dict) else part
