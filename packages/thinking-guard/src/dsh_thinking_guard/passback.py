"""Sends earlier reasoning back in the form that the provider wants: as it is, in tags or not."""

import re
from collections.abc import Callable
from functools import partial

from dsh_core import Message, Reasoning, Request, Text, replace, shared_prefix
from dsh_thinking_guard.step import GuardContext

_REFUSING = {"cerebras", "codestral", "groq", "mistral", "mistralai"}


def pass_back(ctx: GuardContext, request: Request) -> Request | None:
    passes, route = ctx.settings.pass_reasoning, request.route
    if passes is False or (passes == "auto" and _refuses_reasoning(route.provider)):
        editor = ctx.cache.setdefault("stripped", _Editor(_strip))
    elif closer := ctx.state.wanted_closers.get(str(route)):
        editor = ctx.cache.setdefault(closer, _Editor(partial(_in_tags, closer)))
    else:
        return None
    return replace(request, messages=editor.edit(request.messages))


def _refuses_reasoning(provider: str) -> bool:
    """`provider` is an id such as `groq`, or through the gateway a host such as `api.groq.com`."""
    return not _REFUSING.isdisjoint(re.findall("[a-z]+", provider.lower()))


class _Editor:
    """Kept between steps, so that each message is edited once."""

    def __init__(self, edit_one: Callable[[Message], Message]) -> None:
        self._edit_one = edit_one
        self._given: tuple[Message, ...] = ()
        self._edited: tuple[Message, ...] = ()

    def edit(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        shared = shared_prefix(self._given, messages)
        self._edited = self._edited[:shared] + tuple(map(self._edit_one, messages[shared:]))
        self._given = messages
        return self._edited


def _in_tags(closer: str, message: Message) -> Message:
    """The reply as the model wrote it. What the provider itself set apart or signed stays so."""
    thoughts = [block for block in message.content if isinstance(block, Reasoning)]
    if not message.reasoning or message.extra or any(block.signature for block in thoughts):
        return message
    opener = closer.replace("/", "")
    text = Text(f"{opener}\n{message.reasoning.strip()}\n{closer}\n\n{message.text}")
    others = (block for block in message.content if not isinstance(block, Text | Reasoning))
    return replace(message, content=(text, *others))


def _strip(message: Message) -> Message:
    kept = tuple(b for b in message.content if not isinstance(b, Reasoning) or b.signature)
    if len(kept) == len(message.content) or message.role != "assistant":
        return message
    # Providers refuse an empty message too, so one that is only reasoning stays.
    says_more = any(not isinstance(block, Text) or block.text.strip() for block in kept)
    return replace(message, content=kept) if says_more else message
