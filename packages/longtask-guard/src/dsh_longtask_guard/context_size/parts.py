"""Splits a message into the parts that can be moved out one by one, and puts it together again."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dsh_core import Block, Message, Opaque, Text, ToolCall, dump_json, replace
from dsh_longtask_guard.context_size.calls import (
    ARGUMENT_DEPTH,
    CallFacts,
    KnownCalls,
    arguments_of,
    strings_in,
)
from dsh_longtask_guard.shelf import text_of

WHOLE_TEXT = "text"
"""The key of all of a message's text blocks together."""
_IMAGE_TYPES = ("image", "image_url", "input_image")


class Part(NamedTuple):
    key: str
    """Names the part within its message, such as `text` or `call.1.2`. Records hold it."""
    text: str
    call: CallFacts | None = None
    """The call that it is an argument or the result of."""
    field: str | None = None
    """The argument's name, for a part of a call."""


def parts_of(
    message: Message, answers: CallFacts | None, joins_texts: bool, known: KnownCalls
) -> list[Part]:
    """The texts of a reply or a result. `answers` is the call that a result answers."""
    blocks = list(enumerate(message.content))
    texts = [(index, block.text) for index, block in blocks if type(block) is Text]
    has_images = any(type(block) is Opaque for block in message.content)
    if len(texts) > 1 and has_images and not joins_texts:
        # Each stays in its place, since it may be the caption of the image beside it.
        parts = [Part(f"text.{index}", text, answers) for index, text in texts]
    else:
        parts = [Part(WHOLE_TEXT, text_of(message), answers)] if texts else []
    for index, block in blocks:
        if type(block) is ToolCall:
            facts = known.facts_of(block)
            for number, (field, text) in enumerate(strings_in(arguments_of(block))):
                parts.append(Part(f"call.{index}.{number}", text, facts, field))
    return parts


def images_in(message: Message) -> dict[str, int]:
    """By key, the bytes that each image takes in a request."""
    return {
        f"image.{index}": len(dump_json(block.extra))
        for index, block in enumerate(message.content)
        if type(block) is Opaque and block.type in _IMAGE_TYPES
    }


def with_parts(message: Message, texts: Mapping[str, str]) -> Message:
    """`message` with a text in the place of each part or image whose key is in `texts`."""
    if not texts:
        return message
    blocks = [_block_with(block, index, texts) for index, block in enumerate(message.content)]
    if WHOLE_TEXT in texts:
        places = [index for index, block in enumerate(message.content) if type(block) is Text]
        blocks[places[0]] = replace(blocks[places[0]], text=texts[WHOLE_TEXT])
        blocks = [block for index, block in enumerate(blocks) if index not in places[1:]]
    return replace(message, content=tuple(blocks))


def _block_with(block: Block, index: int, texts: Mapping[str, str]) -> Block:
    if type(block) is Text and f"text.{index}" in texts:
        return replace(block, text=texts[f"text.{index}"])
    if f"image.{index}" in texts:
        return Text(texts[f"image.{index}"])
    if type(block) is ToolCall and any(key.startswith(f"call.{index}.") for key in texts):
        arguments = arguments_of(block)
        numbered = enumerate(strings_in(arguments))
        values = (texts.get(f"call.{index}.{number}", text) for number, (_, text) in numbered)
        return replace(block, arguments=dump_json(_with_strings(arguments, values)).decode())
    return block


def _with_strings(value: Any, strings: Iterator[str], depth: int = ARGUMENT_DEPTH) -> Any:
    """A copy that has the next of `strings` wherever `strings_in` finds one."""
    if isinstance(value, str):
        return next(strings)
    if isinstance(value, dict) and depth:
        return {name: _with_strings(item, strings, depth - 1) for name, item in value.items()}
    if isinstance(value, list) and depth:
        return [_with_strings(item, strings, depth - 1) for item in value]
    return value
