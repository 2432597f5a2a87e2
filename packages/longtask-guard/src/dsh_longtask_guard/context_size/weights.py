"""Weighs messages, images and tools."""

from collections.abc import Iterable

from dsh_core import Message, ToolSchema, dump_json
from dsh_longtask_guard.context_size.measures import Weight
from dsh_longtask_guard.context_size.parts import images_in

_FRAMING_CHARS = 60
"""What a message costs beside its text, such as its role and ids."""
_IMAGE_CHARS = 5000
"""The text that has about as many tokens as a screenshot."""


def weight_of(message: Message) -> Weight:
    images = map(image_weight, images_in(message).values())
    return sum(images, text_weight(message.size + _FRAMING_CHARS))


def text_weight(chars: int) -> Weight:
    return Weight(chars, chars)


def image_weight(size: int) -> Weight:
    return Weight(_IMAGE_CHARS, size, 1)


def tools_weight(tools: Iterable[ToolSchema]) -> Weight:
    return text_weight(len(dump_json(list(tools))))
