"""Carries out a batch: makes its texts durable, and only then records their stubs."""

from dataclasses import dataclass, field

from dsh_core import Phrase
from dsh_longtask_guard import texts
from dsh_longtask_guard.context_size.archive_faults import note_unwritable
from dsh_longtask_guard.context_size.names import share_out
from dsh_longtask_guard.context_size.parts import with_parts
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.context_size.rows import Movable
from dsh_longtask_guard.context_size.stub_text import describe, room_for_names, stub_line, with_ends
from dsh_longtask_guard.context_size.stubs import THINKING, Stub, new_stub
from dsh_longtask_guard.state import GuardContext

_SEARCHED_MESSAGES = 500
"""A name that only an older message shows is listed again, so that a batch's work is bounded."""


@dataclass
class Batch:
    """Changes that are made together, since each batch breaks the prompt cache once."""

    parts: list[Movable] = field(default_factory=list)
    cut: list[tuple[Movable, int]] = field(default_factory=list)
    """Results that the model has not seen, each with the characters that stay of its ends."""
    images: list[tuple[int, str]] = field(default_factory=list)
    """The position and the key of each."""
    forced: bool = False
    """The window or a refusal called for it."""

    @property
    def positions(self) -> set[int]:
        cut = (item for item, _ in self.cut)
        return {item.position for item in (*self.parts, *cut)} | {at for at, _ in self.images}


def carry_out(ctx: GuardContext, cache: RequestCache, batch: Batch, bound_until: int) -> bool:
    """Returns whether it was done. A change before `bound_until` ends all signed thinking."""
    state = ctx.state
    positions = batch.positions
    if not positions:
        return False
    state.cooldown_from = cache.messages[-1].id
    signed = [at for places in cache.signed.values() for at in places]
    thoughts = sorted(signed) if min(positions) < bound_until else []
    try:
        stubs = [*_stubs(ctx, cache, batch), *_archived_thinking(ctx, cache, thoughts)]
    except OSError as error:
        note_unwritable(ctx, error)
        return False
    cache.stubs.record(ctx, stubs)
    for position, key in (*batch.images, *((at, THINKING) for at in thoughts)):
        cache.stubs.leave_out(ctx, cache.messages[position], key)
    before = cache.weight
    cache.refresh(min([*positions, *thoughts]))
    saved = before.chars - cache.weight.chars
    state.obstacle = ""
    state.carried = 0
    state.batches += 1
    state.last_batch_time = ctx.now
    state.last_batch_size = len(positions)
    said = texts.MOVED.fill(count=len(positions), saved=saved)
    if thoughts:
        said = Phrase.join([said, texts.THINKING_DROPPED.fill()], "")
    ctx.report("archive", said, messages=len(positions), characters=saved, forced=batch.forced)
    return True


def _stubs(ctx: GuardContext, cache: RequestCache, batch: Batch) -> list[Stub]:
    stubs = []
    names = share_out(
        [item.part.text for item in batch.parts],
        [room_for_names(item.shown_chars) for item in batch.parts],
        _texts_that_stay(cache, batch),
    )
    for item, listed in zip(batch.parts, names, strict=True):
        message = cache.messages[item.position]
        entry = cache.stubs.new_entry(ctx, item.part.text, describe(message, item.part))
        line = stub_line(entry["about"], listed, entry["size"], entry["id"])
        stubs.append(new_stub(entry, message, item.part.key, "stub", line))
    for item, chars in batch.cut:
        message = cache.messages[item.position]
        entry = cache.stubs.new_entry(ctx, item.part.text, describe(message, item.part))
        about = f"{entry['about']}; too long, so its middle is left out"
        text = with_ends(stub_line(about, (), entry["size"], entry["id"]), item.part.text, chars)
        stubs.append(new_stub(entry, message, item.part.key, "ends", text))
    return stubs


def _texts_that_stay(cache: RequestCache, batch: Batch) -> list[str]:
    blanks: dict[int, dict[str, str]] = {}
    for item in batch.parts:
        blanks.setdefault(item.position, {})[item.part.key] = ""
    start = max(len(cache.rows) - _SEARCHED_MESSAGES, 0)
    return [
        (with_parts(row.message, blanks[at]) if at in blanks else row.shown).all_text
        for at, row in enumerate(cache.rows[start:], start)
    ]


def _archived_thinking(ctx: GuardContext, cache: RequestCache, positions: list[int]) -> list[Stub]:
    """No stub shows these, but a search finds them."""
    stubs = []
    for message in (cache.messages[at] for at in positions):
        if message.reasoning.strip():
            entry = cache.stubs.new_entry(ctx, message.reasoning, "your thinking")
            stubs.append(new_stub(entry, message, THINKING, "thinking"))
    return stubs
