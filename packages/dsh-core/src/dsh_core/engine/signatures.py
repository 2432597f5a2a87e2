"""Finds and removes signed thinking, in each form that providers give it."""

from typing import Any

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_signed import SIGNED_FIELDS
from dsh_core.model.messages import Block, Message, Reasoning


def signatures_in(message: Message) -> list[str]:
    """The signature of each signed block of a reply."""
    found = [_block_signature(block) for block in message.content]
    for name in SIGNED_FIELDS if message.extra else ():
        found += map(_item_signature, _items(message, name))
    return [signature for signature in found if signature]


def without_thinking(message: Message) -> Message:
    """`message` without its signed blocks. Itself, if it has none."""
    if not signatures_in(message):
        return message
    blocks = tuple(block for block in message.content if not _block_signature(block))
    extra = other_fields(message.extra or {}, *SIGNED_FIELDS)
    return replace(message, content=blocks, extra=extra)


def _block_signature(block: Block) -> str | None:
    if isinstance(block, Reasoning):
        return block.signature
    return _item_signature(block.extra) if block.type == "redacted_thinking" else None


def _items(message: Message, name: str) -> list[Any]:
    items = (message.extra or {}).get(name)
    return items if isinstance(items, list) else []


def _item_signature(item: Any) -> str | None:
    found = (item.get("signature") or item.get("data")) if isinstance(item, dict) else None
    return found if isinstance(found, str) else None
