"""Makes a request for a summary fit, when the client's history has outgrown the window."""

from collections.abc import Iterable, Sequence

from dsh_core.engine.view import Outgoing
from dsh_core.model.messages import Message
from dsh_core.model.model_info import ModelInfo
from dsh_core.model.provider_error import ProviderError
from dsh_core.model.text import clip

ANY_SIZE = 2**62
_CHARS_PER_TOKEN = 3
_FRAMING_CHARS = 80
"""What a message costs beside its text, such as its role and ids."""
_FEWEST_KEPT = 400
_MARGIN = 0.8
"""Tokens are not spread evenly over characters, and the summary itself needs room."""


def first_limit(model: ModelInfo) -> int:
    """The characters to try first. A refusal will tell if the window is smaller than is known."""
    return int(model.window * _CHARS_PER_TOKEN * _MARGIN) if model.window else ANY_SIZE


def smaller_limit(refused: Sequence[Outgoing], error: ProviderError) -> int:
    """The characters to try next."""
    share = error.limit / error.requested if error.limit and error.requested else 0.6
    framing = len(refused) * _FRAMING_CHARS
    return max(int((size_of(refused) + framing) * min(share, 1) * _MARGIN) - framing, 0)


def size_of(rows: Iterable[Outgoing]) -> int:
    return sum(row.message.size for row in rows)


def clipped_to(rows: Sequence[Outgoing], limit: int) -> list[Outgoing]:
    """The last resort: cut the middle out of the longest inputs, all to the same length."""
    lengths = sorted(
        (len(row.message.text) for row in rows if _is_input(row.message)), reverse=True
    )
    excess = size_of(rows) - limit
    if excess <= 0 or not lengths:
        return list(rows)
    total = 0
    for count, (length, following) in enumerate(zip(lengths, [*lengths[1:], 0], strict=True), 1):
        total += length
        longest = max((total - excess) // count, _FEWEST_KEPT)
        if longest >= following:
            break
    return [
        Outgoing(row.message.with_text(clip(row.message.text, longest)), row.entry)
        if _is_input(row.message) and len(row.message.text) > longest
        else row
        for row in rows
    ]


def _is_input(message: Message) -> bool:
    return message.role in ("user", "tool")
