"""Leaves earlier reasoning out of a request, where the provider would refuse it."""

import re

from dsh_core import Message, Reasoning, Text, replace, shared_prefix

_REFUSING = {"cerebras", "codestral", "groq", "mistral", "mistralai"}


def refuses_reasoning(provider: str) -> bool:
    """`provider` is an id such as `groq`, or through the gateway a host such as `api.groq.com`."""
    return not _REFUSING.isdisjoint(re.findall("[a-z]+", provider.lower()))


class Stripper:
    """Kept between steps, so that each message is edited once."""

    def __init__(self) -> None:
        self._given: tuple[Message, ...] = ()
        self._stripped: tuple[Message, ...] = ()

    def strip(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        shared = shared_prefix(self._given, messages)
        self._stripped = self._stripped[:shared] + tuple(map(_strip, messages[shared:]))
        self._given = messages
        return self._stripped


def _strip(message: Message) -> Message:
    kept = tuple(b for b in message.content if not isinstance(b, Reasoning) or b.signature)
    if len(kept) == len(message.content) or message.role != "assistant":
        return message
    # Providers refuse an empty message too, so one that is only reasoning stays.
    says_more = any(not isinstance(block, Text) or block.text.strip() for block in kept)
    return replace(message, content=kept) if says_more else message
