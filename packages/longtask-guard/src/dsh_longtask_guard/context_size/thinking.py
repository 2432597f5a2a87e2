"""Finds signed thinking in a reply, in each form that providers give it, and takes it out."""

from dsh_core import Block, Message, Reasoning, Text, replace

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


def without_thinking(message: Message) -> Message:
    """Plain reasoning goes too: beside signed fields it is a copy of them."""
    blocks = tuple(block for block in message.content if not _is_thinking(block))
    extra = {k: v for k, v in (message.extra or {}).items() if k not in _SIGNED_FIELDS}
    # Providers refuse an empty reply.
    return replace(message, content=blocks or (Text("(no text)"),), extra=extra or None)


def _is_thinking(block: Block) -> bool:
    return block.type in ("reasoning", "redacted_thinking")
