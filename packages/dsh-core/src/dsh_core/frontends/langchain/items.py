"""OpenAI's Responses API takes a reasoning item back only with the item that followed it.

A repair may remove that one, as when all of a text becomes a call. The reasoning then stays
out, and the other items go without their ids, which would demand it.
"""

from dsh_core import Json

_TOGETHER = "dsh_items"
_ID_FIELDS = {"tool_call": "extras", "text": "id", "function_call": "id", "custom_tool_call": "id"}


def marked(parts: list[Json]) -> list[Json]:
    """Each item from a reasoning item on learns the ids of that one and of its follower."""
    ids: list[object] = []
    is_reasoning = False
    out = []
    for part in parts:
        if item_id := _item_id(part):
            follows_reasoning = is_reasoning
            is_reasoning = part.get("type") == "reasoning"
            if is_reasoning and not follows_reasoning:
                ids = []
            if is_reasoning or follows_reasoning:
                ids.append(item_id)  # The parts before this one share the list.
        out.append(part | {_TOGETHER: ids} if item_id and ids else part)
    return out


def sendable(parts: list[Json]) -> list[Json]:
    answers = {_item_id(part) for part in parts if part.get("type") != "reasoning"}
    present = set(map(_item_id, parts))
    kept = []
    for part in map(dict, parts):
        ids = part.pop(_TOGETHER, None)
        if not ids or (present.issuperset(ids) and ids[-1] in answers):
            kept.append(part)
        elif part["type"] != "reasoning":
            kept.append(_without_id(part))
    return kept


def unwrapped(part: Json) -> Json:
    """LangChain's standard form wraps each item that it has no form of its own for."""
    return part.get("value", part) if part.get("type") == "non_standard" else part


def _item_id(part: Json) -> object:
    """In LangChain's standard form, a call's `id` is that of the call and not of the item."""
    if part.get("type") == "tool_call":
        return part.get("extras", {}).get("item_id")
    return unwrapped(part).get("id")


def _without_id(part: Json) -> Json:
    if unwrapped(part) is not part:
        return part | {"value": _without_id(part["value"])}
    field = _ID_FIELDS.get(part["type"])
    return {name: value for name, value in part.items() if name != field}
