"""OpenAI's Responses API takes a reasoning item back only with the items that followed it.

A repair may remove one of those, as when all of a text becomes a call. The reasoning then stays
out, and the other items go without their ids, which would demand it.
"""

from dsh_core import Json

_TOGETHER = "dsh_items"


def marked(parts: list[Json]) -> list[Json]:
    """If a reply has a reasoning item, each of its items learns the ids of all."""
    if not any(part.get("type") == "reasoning" and part.get("id") for part in parts):
        return parts
    ids = list(filter(None, map(_item_id, parts)))
    return [part | {_TOGETHER: ids} if _item_id(part) else part for part in parts]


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


def _item_id(part: Json) -> object:
    """In LangChain's standard form, a call's `id` is that of the call and not of the item."""
    if part.get("type") == "tool_call":
        return part.get("extras", {}).get("item_id")
    return part.get("id")


def _without_id(part: Json) -> Json:
    field = {"tool_call": "extras", "text": "id", "function_call": "id"}.get(part["type"])
    return {name: value for name, value in part.items() if name != field}
