"""Finds what a reply answers: the person's words, and the calls before it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from dsh_core import Message, Reply, Request, ToolCall

_LOOKED_BACK = 3
_WORDS = ("text", "reasoning", "redacted_thinking")
_NOTE = re.compile(r"<((?:system|environment)[-_]\w+|\w*reminder)>.*?(?:</\1>|\Z)", re.DOTALL)
# Some proxies put a placeholder in an empty reply, and models copy it from their history.
_BLANK = re.compile(
    r"""(?: [\s\u200b\ufeff] | </?think(?:ing)?>
        | [(\[] (?:empty|no(?=[ ])) (?:[ ](?:content|response|message|reply|text))? [)\]] )*+""",
    re.VERBOSE | re.IGNORECASE,
)


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def has_only_words(reply: Reply) -> bool:
    """No call, and nothing else, such as an image or a provider's own tool."""
    return all(block.type in _WORDS for block in reply.content)


def can_call(request: Request) -> bool:
    return bool(request.tools) and request.allowed_tools != frozenset()


def is_from_person(message: Message) -> bool:
    is_users = message.role == "user" and message.source_kind in ("", "user")
    return is_users and bool(without_notes(message.text))


def without_notes(text: str) -> str:
    """Clients add notes of their own to results and to the user's messages, each in a tag."""
    return _NOTE.sub("", text).strip()


def latest_requests(messages: Sequence[Message]) -> list[str]:
    """The person's last few messages, newest first. The last may be no more than "Again."."""
    found = (
        without_notes(message.text) for message in reversed(messages) if is_from_person(message)
    )
    return list(islice(found, _LOOKED_BACK))


def since_last_action(messages: Sequence[Message]) -> Iterator[Message]:
    """Newest first, back to and with the last reply that has text or a call."""
    for message in reversed(messages):
        yield message
        if message.role == "assistant" and (message.tool_calls or not is_blank(message.text)):
            return


def calls_just_answered(messages: Sequence[Message]) -> list[ToolCall]:
    """The calls whose results the model has just read. None if the person has spoken since."""
    recent = list(since_last_action(messages))
    if not recent or any(map(is_from_person, recent)):
        return []
    return recent[-1].tool_calls
