"""Writes messages as the `input` of a request, in a form that the provider takes back.

OpenAI refuses reasoning that it did not write, reasoning without the item that followed it, and
the id of that item without the reasoning.
"""

from collections.abc import Sequence
from itertools import islice

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.responses_items import (
    AFTER_REASONING,
    CALL_FIELDS,
    COMPACTION_TRIGGER,
    COMPACTIONS,
    is_text,
    parts_of,
    text_of,
    type_of,
)
from dsh_core.formats.responses_output import CallForms, is_made, item_from_block
from dsh_core.formats.responses_tools import TOOL_HOLDERS
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import PROMPT_ROLES, Block, Message, Opaque, Reasoning, Text

_WHOLE_ITEMS = (*COMPACTIONS, COMPACTION_TRIGGER, *TOOL_HOLDERS)


class InputWriter:
    """Give it a history in order: a result takes its type from its call.

    `takes_unsealed` is false where reasoning without `encrypted_content` would be refused.
    """

    def __init__(self, forms: CallForms, takes_unsealed: bool) -> None:
        self.items: list[Json] = []
        self._forms = forms
        self._takes_unsealed = takes_unsealed
        self._calls: dict[str, Json] = {}
        """By call id, the newest call among the first `_items_read` items."""
        self._items_read = 0

    def add(self, message: Message, theirs: Sequence[Json] = ()) -> None:
        """`theirs` is the client's copy, whose other fields stay."""
        if message.role == "assistant":
            self.items += self._reply(message.content)
        elif message.role == "tool":
            *others, result = theirs or [self._new_result(message.tool_call_id)]
            self.items += [*others, result | {"output": _output(message)}]
        elif _is_whole_item(message):
            self.items += theirs or [item_from_block(message.content[0], {})]
            if message.text.strip():  # A plugin's text has joined it.
                self.add(Message.of("user", message.text))
        else:
            item = theirs[0] if theirs else {"type": "message", "role": message.role}
            self.items.append(item | {"content": [_part(block) for block in message.content]})

    def _reply(self, blocks: Sequence[Block]) -> list[Json]:
        items = []
        has_reasoning = False
        for at, block in enumerate(blocks):
            item = item_from_block(block, self._forms)
            if isinstance(block, Reasoning):
                if is_made(item):
                    continue
                has_reasoning = self._may_go_back(block, blocks, at)
                if not has_reasoning:
                    continue
            elif is_made(item) or (_distance(block) and not has_reasoning):
                if isinstance(block, Text) and not block.text:
                    continue
                item = _without_id(item)
            items.append({k: v for k, v in item.items() if v is not None and k != "created_by"})
        return items

    def _may_go_back(self, reasoning: Reasoning, blocks: Sequence[Block], at: int) -> bool:
        for later in islice(blocks, at + 1, None):
            if isinstance(later, Reasoning) and later.replay is None:
                continue  # A plugin made it, so it is not sent.
            if reasoning.signature and not isinstance(later, Opaque) and _distance(later) != 1:
                return False
            if not isinstance(later, Reasoning):
                return bool(reasoning.signature) or self._takes_unsealed
        return False

    def _new_result(self, call_id: str | None) -> Json:
        for item in self.items[self._items_read :]:
            if item.get("type") in CALL_FIELDS:
                self._calls[str(item.get("call_id"))] = item
        self._items_read = len(self.items)
        call = self._calls.get(str(call_id), {})
        result = {"type": f"{call.get('type', 'function_call')}_output", "call_id": call_id}
        return result | ({"caller": call["caller"]} if call.get("caller") else {})


def sendable_reply(items: Sequence[Json]) -> list[Json]:
    """A client's own copy of a reply. One that broke off may end in sealed reasoning."""
    sendable = without_made_items(items)
    while sendable and sendable[-1].get("type") == "reasoning":
        if not sendable[-1].get("encrypted_content"):
            break
        sendable.pop()
    return sendable


def without_made_items(items: Sequence[Json]) -> list[Json]:
    """A client's own items, less what would tell the provider of one that it never wrote."""
    return [
        _without_id(item) if is_made(item) else item
        for item in items
        if not (is_made(item) and type_of(item) in ("reasoning", "item_reference"))
    ]


def _distance(block: Block) -> int:
    return int((block.replay or {}).get(AFTER_REASONING, 0))


def _without_id(item: Json) -> Json:
    """Some servers take `output_text` only with an id, and all take plain text."""
    bare = other_fields(item, "id", "status") or {}
    if type_of(item) == "message" and all(map(is_text, parts_of(item.get("content")))):
        bare["content"] = text_of(item)
    return bare


def _is_whole_item(message: Message) -> bool:
    if not message.content or not isinstance(message.content[0], Opaque):
        return False
    return message.role not in (*PROMPT_ROLES, "user") or message.content[0].type in _WHOLE_ITEMS


def _output(result: Message) -> str | list[Json]:
    if all(isinstance(block, Text) and not block.extra for block in result.content):
        return result.text
    return [_part(block) for block in result.content]


def _part(block: Block) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text, **(block.extra or {})}
    return {"type": block.type, **(block.extra or {})}
