"""Reads the items of OpenAI's Responses API as messages.

One reply is several items, and each is one block. A block's `replay` holds the rest of its item,
so that `responses_writing` can put the item together again.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall

CUSTOM_CALL = "custom_tool_call"
CALL_FIELDS = {"function_call": "arguments", CUSTOM_CALL: "input"}
"""By the type of a call, the field that holds what the model wrote."""
RESULT_TYPES = ("function_call_output", "custom_tool_call_output")
PART_FIELDS = ("content", "summary")
TEXT_PARTS = ("input_text", "output_text", "text", "summary_text", "reasoning_text")
PART_SEPARATORS = {"message": "", "reasoning": "\n\n"}
COMPACTIONS = ("compaction", "compaction_summary")
COMPACTION_TRIGGER = "compaction_trigger"
AFTER_REASONING = "afterReasoning"
DEFAULT_NAMESPACE = "functions"
OTHER_ROLE = "other"
"""Of an item that is no message, reply or function result, such as a built-in tool's output."""

_CLIENT_CALLS = ("apply_patch_call", "local_shell_call", "computer_call", "mcp_approval_request")
_INPUT_ENDINGS = ("_output", "_response", "_update")


class Group(NamedTuple):
    """The items of one message. A result is the last of its group."""

    role: str
    items: list[Json]


def messages_from_items(items: Iterable[Any]) -> list[Message]:
    """Raises `InputError` for an item of another shape."""
    return [message_from_group(group) for group in grouped(items)]


def grouped(items: Iterable[Any]) -> list[Group]:
    return Grouping(items).groups


class Grouping:
    """Neighbouring items that the model wrote are one reply. `items` go on from `earlier`."""

    def __init__(self, items: Iterable[Any], earlier: "Grouping | None" = None) -> None:
        self.groups: list[Group] = earlier.groups[:] if earlier else []
        self.kinds: set[str] = set(earlier.kinds if earlier else ())
        """The types of all the items."""
        self._roles: _Roles = earlier._roles.copy() if earlier else _Roles()
        groups = self.groups
        if groups and groups[-1].role == "assistant":  # It may grow.
            groups[-1] = Group("assistant", groups[-1].items[:])
        for item in items:
            role = self._roles.of(item)
            self.kinds.add(type_of(item))
            if role == "assistant" and groups and groups[-1].role == role:
                groups[-1].items.append(item)
                continue
            group = Group(role, [item])
            # Nothing may stand between a reply and its results, so such items go with the next.
            while role == "tool" and groups and _is_no_message(groups[-1]):
                group.items[:0] = groups.pop().items
            groups.append(group)


def message_from_group(group: Group) -> Message:
    role, items = group
    if role == "assistant":
        return Message(blocks_from_items(items), role=role)
    item = items[-1]
    if role == "tool":
        blocks = map(_block_from_part, parts_of(item.get("output")))
        return Message(tuple(blocks), role=role, tool_call_id=str(item.get("call_id") or ""))
    if type_of(item) == "message":
        return Message(tuple(map(_block_from_part, parts_of(item.get("content")))), role=role)
    return Message((_opaque(item),), role=role)


def blocks_from_items(items: Sequence[Json]) -> tuple[Block, ...]:
    """Of one reply."""
    blocks = []
    distance = 0
    for item in items:
        blocks.append(block_from_item(item, distance))
        distance = next_distance(item, distance)
    return tuple(blocks)


def next_distance(item: Json, distance: int) -> int:
    """For the item after this one, which is `distance` items after reasoning."""
    return 1 if item.get("type") == "reasoning" else distance and distance + 1


def block_from_item(item: Json, distance: int = 0) -> Block:
    """`distance` says how many items back its reply has reasoning, to which it is then tied."""
    kind = type_of(item)
    tie = {AFTER_REASONING: distance} if distance else {}
    if is_plain_call(item):
        rest = other_fields(item, "call_id", CALL_FIELDS[kind])
        return ToolCall(*call_of(item), {"item": rest, **tie})
    if kind == "reasoning":
        replay: Json = {"item": _outline(item), **tie}
        if signature := item.get("encrypted_content") or item.get("signature"):
            replay["signature"] = signature
        return Reasoning(text_of(item), replay)
    if kind == "message" and (next(text_parts(item), None) or not item.get("content")):
        return Text(text_of(item), {"item": _outline(item), **tie})
    return _opaque(item)


def type_of(item: Json) -> str:
    """A message may leave its type out, and so may a reference to a stored item."""
    return str(item.get("type") or ("message" if "role" in item else "item_reference"))


def is_plain_call(item: Json) -> bool:
    """Of a function or a custom tool. The result of an `async` one may come in any later step."""
    return item.get("type") in CALL_FIELDS and not item.get("async")


def call_of(item: Json) -> tuple[str, str, str]:
    """A call's id, name and arguments. A custom tool's free text is the argument `input`."""
    if item["type"] == CUSTOM_CALL:
        arguments = f'{{"input":"{escaped(str(item.get("input") or ""))}"}}'
    elif not isinstance(arguments := item.get("arguments") or "", str):
        arguments = dump_json(arguments).decode()
    return str(item.get("call_id") or ""), full_name(item, item.get("namespace")), arguments


def escaped(text: str) -> str:
    """As it stands in a JSON string. Escaping a text in pieces gives the same."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


def full_name(named: Json, namespace: Any) -> str:
    """Of a tool or a call. Two namespaces may each have a tool of one name."""
    name = str(named.get("name") or "")
    return f"{namespace}.{name}" if namespace and namespace != DEFAULT_NAMESPACE else name


def text_of(item: Json) -> str:
    """Of a message or of reasoning."""
    texts = [part["text"] for part in text_parts(item) if part["text"]]
    return PART_SEPARATORS[type_of(item)].join(texts)


def text_parts(item: Json) -> Iterator[Json]:
    return (part for name in PART_FIELDS for part in parts_of(item.get(name)) if is_text(part))


def is_text(part: Json) -> bool:
    return part.get("type") in TEXT_PARTS and isinstance(part.get("text"), str)


def parts_of(content: Any) -> list[Json]:
    """A message's content or a call's output, in its long form."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if content is None:
        return []
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        raise InputError("an item's content must be text or a list of parts")
    return content


def is_for_client(item: Json) -> bool:
    """Whether an item of the Responses API is a built-in or `async` call, for the client."""
    kind = item.get("type")
    if kind == "shell_call":
        place = item.get("environment")
        return not isinstance(place, dict) or place.get("type") in (None, "local")
    if kind in CALL_FIELDS:
        return not is_plain_call(item)
    return kind in _CLIENT_CALLS or item.get("execution") == "client"


class _Roles:
    """Tells whose each item of a history is. Give it them in order."""

    def __init__(self) -> None:
        self._hosted_calls: set[Any] = set()
        """The provider writes their outputs, within its reply."""
        self._results_due: dict[Any, int] = {}

    def copy(self) -> "_Roles":
        twin = _Roles()
        twin._hosted_calls = self._hosted_calls.copy()
        twin._results_due = self._results_due.copy()
        return twin

    def of(self, item: Any) -> str:
        if not isinstance(item, dict):
            raise InputError("an item must be an object")
        kind = type_of(item)
        call_id = item.get("call_id")
        if kind in RESULT_TYPES:
            return self._of_result(item)
        if kind in CALL_FIELDS:
            self._results_due[call_id] = self._results_due.get(call_id, 0) + is_plain_call(item)
            return "assistant"
        if kind == "reasoning":
            return "assistant"
        if "role" in item:
            return str(item["role"]).lower()
        if kind in COMPACTIONS or kind == COMPACTION_TRIGGER:
            return "user"  # As a summary is, and the request for one.
        if kind.endswith(_INPUT_ENDINGS) or "recipient" in item:
            is_hosted = item.get("execution") == "server" or call_id in self._hosted_calls
            return "assistant" if is_hosted else OTHER_ROLE
        if call_id and not is_for_client(item):
            self._hosted_calls.add(call_id)
        return "assistant"

    def _of_result(self, item: Json) -> str:
        """The API also takes a call's second output, and one that names a tool and no call."""
        call_id = item.get("call_id")
        due = self._results_due.get(call_id)
        if due == 0 or (call_id is None and item.get("name")):
            return OTHER_ROLE
        if due:
            self._results_due[call_id] = due - 1
        return "tool"


def _is_no_message(group: Group) -> bool:
    return group.role == OTHER_ROLE or group.items[0].get("type") in COMPACTIONS


def _block_from_part(part: Json) -> Block:
    if is_text(part):
        return Text(part["text"], extra=other_fields(part, "type", "text"))
    return _opaque(part)


def _opaque(raw: Json) -> Opaque:
    return Opaque(type_of(raw), extra=other_fields(raw, "type"))


def _outline(item: Json) -> Json:
    """The item with the length of each text in its place, so that nothing is stored twice."""
    outline = other_fields(item, "encrypted_content") or {}
    if "encrypted_content" in item:
        outline["encrypted_content"] = bool(item["encrypted_content"])
    for name in PART_FIELDS:
        if item.get(name) is not None:
            outline[name] = [_part_outline(part) for part in parts_of(item[name])]
    return outline


def _part_outline(part: Json) -> Json:
    if not is_text(part):
        return part
    return part | {"text": len(part["text"])} | ({"logprobs": []} if "logprobs" in part else {})
