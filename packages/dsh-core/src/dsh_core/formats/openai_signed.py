"""Signed blocks that OpenRouter, MiniMax and LiteLLM carry beside an OpenAI chat message."""

from typing import Any

SIGNED_FIELDS = ("reasoning_details", "thinking_blocks")
_TEXT_KEYS = ("text", "summary", "thinking")


def add_piece(blocks: list[Any], piece: Any) -> None:
    """A block streams in pieces, and goes back whole, as its signature covers all of it."""
    last = blocks[-1] if blocks else None
    if not _continues(last, piece):
        blocks.append(piece)
        return
    assert last is not None
    joined = last | {key: value for key, value in piece.items() if value}
    for key in _TEXT_KEYS:
        if key in last:
            so_far = last[key] or ""
            more = piece.get(key) or ""
            # Some servers repeat the whole text beside its signature.
            is_repeat = more == so_far and piece.get("signature")
            joined[key] = so_far if is_repeat else so_far + more
    blocks[-1] = joined


def _continues(last: Any, piece: Any) -> bool:
    if not (isinstance(last, dict) and isinstance(piece, dict)) or "data" in piece:
        return False
    same = all(piece.get(key) == last.get(key) for key in ("type", "index"))
    # Where pieces have no index, a signature is what ends a block.
    return same and ("index" in last or not last.get("signature"))
