"""Which signed thinking forbids edits to the messages before it.

Newer Claude models sign a thinking block together with everything ahead of it, and refuse the
request once that has changed. A model's name may be an alias for one of them, so a signature
counts unless its model is known to sign the block alone.
"""

import re
from collections.abc import Sequence

from dsh_core import Message, Reasoning, Route, RoutePattern

_UNBOUND_FAMILIES = re.compile(
    r"(?<![a-z])(deepseek|kimi|glm|minimax|qwen|gemini|gpt|grok)(?![a-z])", re.IGNORECASE
)
# Where OpenRouter and LiteLLM put Anthropic's blocks in an OpenAI chat message.
_SIGNED_FIELDS = ("reasoning_details", "thinking_blocks")


def is_signed(message: Message) -> bool:
    for block in message.content:
        if block.type == "redacted_thinking" or (type(block) is Reasoning and block.signature):
            return True
    for name in _SIGNED_FIELDS if message.extra else ():
        items = (message.extra or {}).get(name)
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and (item.get("signature") or item.get("data")):
                return True
    return False


def binds_history(route: Route, unbound: Sequence[RoutePattern]) -> bool:
    if any(pattern.matches(route) for pattern in unbound):
        return False
    return not _UNBOUND_FAMILIES.search(route.model)
