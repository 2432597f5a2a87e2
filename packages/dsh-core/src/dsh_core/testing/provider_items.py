"""What the scripted provider remembers of its Responses items, and refuses in a request's."""

from collections.abc import Iterator
from itertools import pairwise

from dsh_core.model.jsonio import Json
from dsh_core.testing.provider_exchange import Received

_ID_PREFIXES = {"function_call": "fc", "custom_tool_call": "ctc", "reasoning": "rs"}
_CALL_WORDS = {"function_call": "function call", "custom_tool_call": "custom tool call"}


class ItemStore:
    def __init__(self) -> None:
        self._histories: dict[str, list[Json]] = {}
        """By the id of a stored response, all that led up to it, and its output."""
        self._stored: dict[str, Json] = {}
        self._sealed: dict[str, Json] = {}
        self._followers: dict[str, Json] = {}
        """By the id of sealed reasoning, the next item."""

    def remember(self, request: Received, response: Json) -> None:
        output = response["output"]
        if request.body.get("store") is not False:
            self._histories[response["id"]] = [*request.items, *output]
            self._stored |= {item["id"]: item for item in output if "id" in item}
        self._sealed |= {item["id"]: item for item in output if item.get("encrypted_content")}
        for item, following in pairwise(output):
            if item.get("type") == "reasoning" and item["id"] in self._sealed:
                self._followers[item["id"]] = following

    def resolve(self, request: Received) -> Iterator[str]:
        """Put what the request refers to into its `items`. Yields what is not found."""
        previous = request.body.get("previous_response_id")
        if previous and previous not in self._histories:
            yield f"Previous response with id '{previous}' not found."
        items = list(self._histories.get(previous or "", ()))
        for item in request.items:
            if item.get("type") == "item_reference" and item["id"] not in self._stored:
                yield f"Item with id '{item['id']}' not found."
            items.append(self._stored[item["id"]] if item.get("type") == "item_reference" else item)
        request.items = items

    def problems(self, request: Received, seals: bool) -> Iterator[str]:
        """With `seals`, it takes no reasoning that it did not write."""
        items = request.items
        yield from _forms(items)
        yield from _pairing(items)
        leaders = {follower["id"]: leader for leader, follower in self._followers.items()}
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            name = item.get("id", "")
            if name in leaders and before.get("id") != leaders[name]:
                yield (
                    f"Item '{name}' of type '{item['type']}' was provided without its required "
                    f"'reasoning' item: '{leaders[name]}'."
                )
            if item.get("type") == "reasoning" and (seals or name in self._sealed):
                yield from self._reasoning(item, after)

    def _reasoning(self, item: Json, after: Json) -> Iterator[str]:
        name = item.get("id", "")
        original = self._sealed.get(name, {})
        if not item.get("encrypted_content") and name not in self._stored:
            yield f"Item with id '{name}' not found. Items are not persisted when `store` is false."
        elif item.get("encrypted_content") not in (None, original.get("encrypted_content")):
            yield f"The encrypted content for item {name} could not be verified."
        elif not _is_follower(after, self._followers.get(name), name in self._stored):
            yield (
                f"Item '{name}' of type 'reasoning' was provided without its required following "
                "item."
            )


def _is_follower(item: Json, follower: Json | None, is_stored: bool) -> bool:
    """Where nothing is stored, clients such as LangChain send a message back without its id."""
    if follower is None:
        return False
    if is_stored or "id" in item:
        return bool(item.get("id") == follower["id"])
    return follower["type"] == "message" and item.get("role") == "assistant"


def _forms(items: list[Json]) -> Iterator[str]:
    ids = [item["id"] for item in items if item.get("id")]
    if len(set(ids)) < len(ids):
        yield "Duplicate item found with id."
    for at, item in enumerate(items):
        prefix = _ID_PREFIXES.get(item.get("type", ""), "")
        if not item.get("id", prefix).startswith(prefix):
            yield f"Invalid 'input[{at}].id'. Expected an ID that begins with '{prefix}'."
        if item.get("type") == "compaction_trigger" and at < len(items) - 1:
            yield "The compaction trigger must be the last item."
        parts = item.get("content") if "role" in item else item.get("output")
        wrong = ("text", "input_text" if item.get("role") == "assistant" else "output_text")
        for part in parts if isinstance(parts, list) else ():
            if part.get("type") in wrong:
                yield f"Invalid value: '{part['type']}', in 'input[{at}]'."


def _pairing(items: list[Json]) -> Iterator[str]:
    """Unlike the other protocols, it lets other items stand between a call and its result."""
    waiting: list[tuple[str, str]] = []
    for item in items:
        kind = item.get("type", "").removesuffix("_output")
        if kind not in _CALL_WORDS:
            continue
        call = (kind, item["call_id"])
        if kind == item["type"]:
            waiting.append(call)
        elif call in waiting:
            waiting.remove(call)
        else:
            yield f"No tool call found for {_CALL_WORDS[kind]} output with call_id {call[1]}."
    for kind, call_id in waiting:
        yield f"No tool output found for {_CALL_WORDS[kind]} {call_id}."
