"""Writes a reply's blocks as the items that a client of the Responses API gets."""

import hashlib
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.responses_items import (
    CALL_FIELDS,
    CUSTOM_CALL,
    PART_FIELDS,
    PART_SEPARATORS,
    TEXT_PARTS,
    full_name,
    is_text,
    parts_of,
    text_of,
    text_parts,
    type_of,
)
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall

MADE = "dshplugins"
"""In the id of an item that a plugin made, and as the seal of reasoning that one cut short."""
CallForms: TypeAlias = Mapping[str, Json]
"""See `Tools.call_forms`."""

_ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", CUSTOM_CALL: "ctc"}


def item_from_block(block: Block, forms: CallForms) -> Json:
    """The item that it was read from, with any edits, or a new one for a block that has none."""
    if isinstance(block, Opaque):
        return {"type": block.type, **(block.extra or {})}
    outline = (block.replay or {}).get("item")
    if isinstance(block, ToolCall):
        return call_item(block, outline, forms)
    if outline is None:
        return with_text(new_item(block), block.text)
    item = _filled(outline, block.text)
    if isinstance(block, Reasoning) and "encrypted_content" in item:
        item["encrypted_content"] = block.signature if item["encrypted_content"] else None
    return item


def new_item(block: Text | Reasoning) -> Json:
    """An empty one, for a block that a plugin made."""
    if isinstance(block, Reasoning):
        return {"type": "reasoning", "id": _made_id("reasoning"), "summary": []}
    return {
        "type": "message",
        "id": _made_id("message"),
        "role": "assistant",
        "status": "completed",
        "content": [],
    }


def call_item(call: ToolCall, original: Json | None, forms: CallForms) -> Json:
    """`original` is the provider's item. A call with another name takes that tool's form."""
    item = original or {}
    if not original or full_name(original, original.get("namespace")) != call.name:
        form = forms.get(call.name) or {"type": "function_call", "name": call.name}
        if form["type"] != item.get("type"):
            item = {"id": _made_id(form["type"], call), "status": "completed"}
        item = (other_fields(item, "namespace") or {}) | form
    text = _free_text(call.arguments) if item["type"] == CUSTOM_CALL else call.arguments
    return item | {"call_id": call.id, CALL_FIELDS[item["type"]]: text}


def untied(call: ToolCall) -> ToolCall:
    """With another item id, since the provider refuses its own without the reasoning before it."""
    outline = (call.replay or {}).get("item")
    if outline is None:
        return call
    return replace(call, replay={"item": outline | {"id": _made_id(outline["type"], call)}})


def with_text(item: Json, text: str) -> Json:
    """A message or reasoning item, with `text` as its only text."""
    field, part = first_text_part(item)
    edited = dict(item)
    for name in PART_FIELDS:
        if item.get(name):
            edited[name] = [other for other in parts_of(item[name]) if not is_text(other)]
    if "annotations" in part:
        annotations = [found for old in text_parts(item) for found in old.get("annotations") or ()]
        part = part | {"annotations": annotations, "text": text_of(item)}
    edited[field] = [part_with_text(part, text), *(edited.get(field) or ())]
    return edited


def first_text_part(item: Json) -> tuple[str, Json]:
    """The field that holds the item's text and its first part, which is new if there is none."""
    for name in PART_FIELDS:
        for part in filter(is_text, parts_of(item.get(name))):
            return name, part
    if type_of(item) == "reasoning":
        return "summary", {"type": "summary_text", "text": ""}
    return "content", {"type": "output_text", "text": "", "annotations": [], "logprobs": []}


def part_with_text(part: Json, text: str) -> Json:
    """A citation stays with the words that it is about, and goes when they do."""
    edited = part | {"text": text}
    if part.get("annotations") and not text.startswith(part["text"]):
        moved = (_moved(annotation, part["text"], text) for annotation in part["annotations"])
        edited["annotations"] = list(filter(None, moved))
    if part.get("logprobs") and text != part["text"]:
        edited["logprobs"] = []
    return edited


def is_answer(item: Json) -> bool:
    return item.get("type") == "message" and item.get("phase") != "commentary"


def is_sealed(block: Block) -> bool:
    return isinstance(block, Reasoning) and bool(block.signature)


def is_made(item: Json) -> bool:
    return f"_{MADE}" in str(item.get("id")) or item.get("encrypted_content") == MADE


def _made_id(kind: str, call: ToolCall | None = None) -> str:
    """A call's is the same each time, so that a client can refer to it later.

    It covers the arguments too, since a call id such as Kimi's recurs in other conversations.
    """
    said = dump_json([call.id, call.name, call.arguments]) if call else secrets.token_bytes()
    name = hashlib.sha256(said).hexdigest()[:32]
    return f"{_ID_PREFIXES[kind]}_{MADE}{name}"


def _free_text(arguments: str) -> str:
    """A model that writes such a call as text has its own name for the one argument."""
    with suppress(InputError):
        value = load_json(arguments)
        if isinstance(value, dict) and len(value) == 1:
            (value,) = value.values()
        if isinstance(value, str):
            return value
    return arguments


def _moved(annotation: Json, old: str, new: str) -> Json | None:
    start = annotation.get("start_index")
    end = annotation.get("end_index")
    if not (isinstance(start, int) and isinstance(end, int)):
        return annotation
    words = old[start:end]
    shifted = start + len(new) - len(old)
    at = shifted if shifted >= 0 and new.startswith(words, shifted) else new.find(words)
    return annotation | {"start_index": at, "end_index": at + len(words)} if at >= 0 else None


def _filled(outline: Json, text: str) -> Json:
    """Each part gets its share of `text`, or the first gets all of a text that was edited."""
    item = dict(outline)
    gap = len(PART_SEPARATORS[type_of(item)])
    start = 0
    for name in PART_FIELDS:
        if outline.get(name):
            item[name] = [dict(part) for part in outline[name]]
        for part in filter(_is_outlined, item.get(name) or ()):
            length = part["text"]
            part["text"] = text[start : start + length]
            start += length and length + gap
    if max(start - gap, 0) == len(text):
        return item
    for part in text_parts(item):
        if part.get("annotations"):
            part["annotations"] = []  # The words that they were about are not known any more.
    return with_text(item, text)


def _is_outlined(part: dict[str, Any]) -> bool:
    return part.get("type") in TEXT_PARTS and isinstance(part.get("text"), int)
