"""Tells whether a person reads a reply, or a program that would take any text for its result."""

import re

from dsh_core import Reply, Request
from dsh_longtask_guard.keep_going.inputs import calls_just_answered, can_call, latest_requests

_TINY_LIMIT_TOKENS = 128
_OPENING_CHARS = 200
_TITLE = re.compile(
    r"(?i)\b(?:title|titre|t[ií]tulo|titel|titolo|заголовок)\b|标题|標題|タイトル|제목"
)
_ASKS_FOR_JSON = re.compile(
    r"""
    # As an order: "the endpoints respond with JSON" is none.
    (?: ^ | [.,:\n] [ ]? | \b (?:and|always|please|you [ ] must) [ ] )
    (?: (?:answer|reply|respond) [ ] (?:only[ ])? (?:in|with|as) | (?:output|return) [ ] only )
    [ ] (?:\w+[ ]){0,2} JSON
    | (?:只输出|只返回) [ ]? JSON | JSON [ ]? (?:格式)? (?:回答|回复)
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_for_program(reply: Reply) -> bool:
    request = reply.request
    if request.wants_json or not can_call(request):
        return True
    prompts = [*request.instructions, *latest_requests(request.messages)[:1]]
    if any(map(_ASKS_FOR_JSON.search, prompts)):
        return True
    # A client may leave the tools in a request for a title, to keep its prompt cache.
    return not calls_just_answered(request.messages) and (
        _has_tiny_limit(request) or _names_title(request)
    )


def _has_tiny_limit(request: Request) -> bool:
    """No agent could work within it. This tells in any language."""
    return request.max_tokens is not None and request.max_tokens <= _TINY_LIMIT_TOKENS


def _names_title(request: Request) -> bool:
    prompts = [*request.instructions[:1], *latest_requests(request.messages)[:1]]
    return any(_TITLE.search(prompt, 0, _OPENING_CHARS) for prompt in prompts)
