"""Joins the parts of a history into messages, with injected text where the provider allows it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct

from dsh_core.formats.anthropic_messages import content_blocks
from dsh_core.frontends.gateway.protocols.resent import earlier_work
from dsh_core.model.jsonio import Json

BLOCK_ROLES = ("user", "tool")
_HOSTED_CALL = "_tool_use"
_PLACES = {"tool": 0, "user": 1, "system": 2}


class Part(Struct, frozen=True, gc=False):
    """A message, or one block of a user message, since clients join neighbouring ones."""

    role: str
    raw: Json
    parent: Json | None = None
    """The client's message that holds this block."""


def as_messages(parts: Sequence[Part], history: Any) -> list[Json]:
    """`history` is the client's, as its body has it."""
    place: Callable[[Sequence[Part]], Iterable[Part]] = _in_legal_places
    # Only the provider's own tools can make text move past a reply.
    if any(earlier_work(history, "hosted").each(_calls_hosted_tool, parts)):
        parts = list(_in_legal_places(parts))
        place = iter
    return earlier_work(history, "joined").by_parts(
        [parts],
        lambda at: parts[at].role == "assistant",
        lambda span: _joined(place(parts[span])),
        place,
    )


def _calls_hosted_tool(part: Part) -> bool:
    blocks = content_blocks(part.raw.get("content") or []) if part.role == "assistant" else ()
    return any(block["type"].endswith(_HOSTED_CALL) for block in blocks)


def _in_legal_places(parts: Sequence[Part]) -> Iterator[Part]:
    """Moves injected text from where the provider refuses it.

    Only a reply may follow a system message, and only results may be sent while one of the
    provider's own tools has not answered.
    """
    running: set[object] = set()
    waiting: list[Part] = []
    for are_replies, group in groupby(parts, lambda part: part.role == "assistant"):
        run = list(group)
        if are_replies:
            for block in (
                block for part in run for block in content_blocks(part.raw.get("content") or [])
            ):
                running.discard(block.get("tool_use_id"))
                if block["type"].endswith(_HOSTED_CALL):
                    running.add(block.get("id"))
            yield from run
            continue
        texts = [part for part in run if part.role == "user"]
        if any(part.parent for part in texts):  # The client's own text has ended the turn.
            running.clear()
        if running:
            waiting += texts
            run = [part for part in run if part.role != "user"]
        elif waiting or not all(part.parent for part in texts):
            run = sorted(waiting + run, key=lambda part: _PLACES.get(part.role, 1))
            waiting = []
        yield from run


def _joined(parts: Iterable[Part]) -> Iterator[Json]:
    """Blocks that the gateway adds join the client's user message beside them."""
    parent: Json | None = None
    blocks: list[Json] = []
    for part in (*parts, None):
        is_block = part is not None and part.role in BLOCK_ROLES
        other = part and parent and part.parent and part.parent is not parent
        if blocks and (other or not is_block):
            given = parent and parent["content"]
            same = parent and (blocks == given or blocks == content_blocks(given))
            yield parent if parent and same else (parent or {"role": "user"}) | {"content": blocks}
            parent = None
            blocks = []
        if part and is_block:
            parent = parent or part.parent
            blocks.append(part.raw)
        elif part:
            yield part.raw
