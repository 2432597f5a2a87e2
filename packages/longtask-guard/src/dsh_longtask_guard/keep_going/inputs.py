"""Finds what a reply answers: the person's words, and the calls before it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from dsh_core import Message, Reply, Request, ToolCall

_LOOKED_BACK = 3
_WORDS = ("text", "reasoning", "redacted_thinking")
_NOTE = re.compile(r"<((?:system|environment)[-_]\w+|\w*reminder)>.*?(?:</\1>|\Z)", re.DOTALL)
_REMINDER = re.compile(r"<([\w-]*reminder)>.*?(?:</\1>|\Z)", re.DOTALL)
_REFUSED = re.compile(
    r"(?i)\buser\b[^.\n]{0,40}(?:reject|denied|declin|cancel|interrupt|abort|doesn.t want)"
    r"|(?:rejected|denied|declined|cancell?ed|interrupted|aborted) by (?:the )?user"
    r"|用户.{0,4}(?:拒绝|取消)"
)
_REFUSAL_CHARS = 500
# Some proxies put a placeholder in an empty reply, and models copy it from their history.
_BLANK = re.compile(
    r"""(?: [\s\u200b\ufeff] | </?think(?:ing)?>
        | [(\[] (?:empty|no(?=[ ])) (?:[ ](?:content|response|message|reply|text))? [)\]] )*+""",
    re.VERBOSE | re.IGNORECASE,
)


def has_stopped_itself(reply: Reply) -> bool:
    """No limit, filter or failure ended it, and none of the client's stop sequences."""
    return reply.finish.complete and finish_reason(reply) != "stop_sequence"


def finish_reason(reply: Reply) -> str:
    """In the provider's own word, if it is known."""
    return str((reply.finish.detail or {}).get("finishReason") or "")


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def has_only_words(reply: Reply) -> bool:
    """No call, and nothing else, such as an image or a provider's own tool."""
    return all(block.type in _WORDS for block in reply.content)


def can_call(request: Request) -> bool:
    return bool(request.tools) and request.allowed_tools != frozenset()


def is_from_person(message: Message) -> bool:
    is_users = message.role == "user" and message.source_kind in ("", "user")
    return is_users and bool(without_notes(message))


def is_refusal(message: Message) -> bool:
    """The person has turned a call down, so it is for them to say what happens next."""
    return message.role == "tool" and bool(_REFUSED.search(message.text[:_REFUSAL_CHARS]))


def without_notes(message: Message) -> str:
    """Clients add notes in tags. In a result, a tag such as `<system_state>` may be the tool's."""
    return (_REMINDER if message.role == "tool" else _NOTE).sub("", message.text).strip()


def latest_requests(messages: Sequence[Message]) -> list[str]:
    """The person's last few messages, newest first. The last may be no more than "Again."."""
    found = map(without_notes, filter(is_from_person, reversed(messages)))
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
