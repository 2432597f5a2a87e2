"""A finished reply, for a client that does not stream and for the history."""

from collections.abc import Mapping, Sequence
from itertools import dropwhile, pairwise

from msgspec.structs import replace

from dsh_core.formats.responses_items import text_of
from dsh_core.formats.responses_output import (
    CallForms,
    is_answer,
    is_sealed,
    item_from_block,
    untied,
    with_text,
)
from dsh_core.formats.responses_stream import Incoming
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall


def whole_output(
    rounds: Sequence[Sequence[Block]],
    gaps: Mapping[int, str],
    originals: Sequence[Incoming],
    forms: CallForms,
    shows_made_reasoning: bool,
) -> list[Json]:
    """Clients take the last message alone for the answer, so a plugin's text joins it.

    So does the text of a round that is among `gaps`, which then goes without its reasoning.
    """
    sources = {id(one.block.replay): one for one in originals if one.block and one.block.replay}
    output: list[Json] = []
    for number, blocks in enumerate(rounds, 1):
        said = list(dropwhile(lambda block: isinstance(block, Reasoning), blocks))
        first = said[0] if said else None
        if number in gaps and output and is_answer(output[-1]) and isinstance(first, Text | None):
            if first:
                gap = gaps[number] if text_of(output[-1]) else ""
                output[-1] = _joined(output[-1], gap + first.text) | {"status": "completed"}
            blocks = said[1:]
        while _ends_in_reasoning(output):
            output.pop()  # What followed it is hidden, and the provider refuses it alone.
        for block in _valid_alone(blocks, sources):
            source = sources.get(id(block.replay))
            if (
                isinstance(block, Text)
                and not source
                and output
                and output[-1]["type"] == "message"
            ):
                output[-1] = _joined(output[-1], block.text)
            elif source and block == source.block:
                output.append(source.item)
            elif source and isinstance(block, Text | Reasoning):
                output.append(with_text(source.item, block.text))
            elif shows_made_reasoning or not isinstance(block, Reasoning):
                output.append(item_from_block(block, forms))
    return output


def with_followers(blocks: Sequence[Block], originals: Sequence[Incoming]) -> tuple[Block, ...]:
    """Sealed reasoning needs the message that followed it, even if that has lost all its text."""
    kept = {id(block.replay) for block in blocks}
    emptied = {
        id(first.block.replay): replace(second.block, text="")
        for first, second in pairwise(originals)
        if first.block and is_sealed(first.block)
        if isinstance(second.block, Text) and id(second.block.replay) not in kept
    }
    paired = ((block, emptied.get(id(block.replay))) for block in blocks)
    return tuple(block for pair in paired for block in pair if block is not None)


def stale_item_ids(
    rounds: Sequence[Sequence[Block]], originals: Sequence[Incoming], forms: CallForms
) -> list[str]:
    """Of calls that the provider does not have so, and of reasoning that has lost its follower."""
    shown = [block for blocks in rounds for block in blocks]
    given = {id(one.block.replay): one.block for one in originals if one.block}
    calls = (b for b in shown if isinstance(b, ToolCall) and b != given.get(id(b.replay)))
    items = [item_from_block(call, forms) for call in calls]
    kept = {id(block.replay) for block in shown}
    stranded = []
    for first, second in pairwise(originals):
        is_gone = second.index == 0 or not second.block or id(second.block.replay) not in kept
        if first.type == "reasoning" and is_gone and not isinstance(second.block, Opaque):
            stranded.append(first.item)
    if stranded:  # The client may have got the calls under other ids.
        items += [item_from_block(untied(b), forms) for b in shown if isinstance(b, ToolCall)]
    return [item["id"] for item in (*items, *stranded) if item.get("id")]


def _valid_alone(blocks: Sequence[Block], sources: Mapping[int, Incoming]) -> list[Block]:
    """Without sealed reasoning whose next item is hidden or became a call, as a stream has it."""
    shown = {source.index for block in blocks if (source := sources.get(id(block.replay)))}
    kept: list[Block] = []
    thoughts: list[Block] = []
    unties_calls = False
    for block in blocks:
        if isinstance(block, Reasoning):
            thoughts.append(block)
            continue
        if isinstance(block, ToolCall):
            sealed = filter(None, (sources.get(id(b.replay)) for b in thoughts if is_sealed(b)))
            if unties_calls or any(source.index + 1 not in shown for source in sealed):
                thoughts = [thought for thought in thoughts if not is_sealed(thought)]
                unties_calls = True
        kept += [
            *thoughts,
            untied(block) if unties_calls and isinstance(block, ToolCall) else block,
        ]
        thoughts = []
    return [*kept, *thoughts]


def _joined(message: Json, text: str) -> Json:
    return with_text(message, text_of(message) + text)


def _ends_in_reasoning(output: Sequence[Json]) -> bool:
    return bool(
        output and output[-1]["type"] == "reasoning" and output[-1].get("encrypted_content")
    )
