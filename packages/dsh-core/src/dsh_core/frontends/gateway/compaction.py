"""Works out what a client did to the history of a session that it names.

Clients prune old tool results in place, and replace the middle of the history with a summary. Told
so, plugins keep their state and can still reach the originals. Any other change is an edit.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dsh_core.frontends.gateway.chat import Chat, Item
from dsh_core.frontends.gateway.layout import CLIENT, Slot, end_of, labelled, slots_of
from dsh_core.model.events import Event
from dsh_core.model.messages import Message, Text
from dsh_core.runtime.sessions.conversation import Conversation

_SUMMARY = r"(?:summary|summarized|compacted|condens|checkpoint|摘要|总结|压缩)"
_PAST = r"(?:conversation|history|earlier|previous|so far|对话|历史|之前)"
_ANNOUNCES_SUMMARY = re.compile(
    rf"^\W*(?:summary|摘要)|{_SUMMARY}.{{0,120}}{_PAST}|{_PAST}.{{0,120}}{_SUMMARY}", re.I | re.S
)
_OPENING_CHARS = 400
_TRIED_ENDS = 8


class Change(NamedTuple):
    """`old[start:old_stop]` became `new[start:new_stop]`, and the rest of `old` was kept."""

    start: int
    old_stop: int
    new_stop: int
    covered: int
    """How many of the client's items the session will have seen."""


def shared_start(messages: Sequence[Message], slots: Sequence[Slot], items: Sequence[Item]) -> int:
    """How many leading items the session has seen, taking pruned results for their originals."""
    count = 0
    while count < min(len(slots), len(items)) and _same(messages, slots[count], items[count]):
        count += 1
    while 0 < count < len(slots) and slots[count].at == slots[count - 1].at:
        count -= 1  # A checkpoint is kept whole or not at all.
    return count


def find_change(messages: Sequence[Message], chat: Chat) -> Change | None:
    slots, items = slots_of(messages), chat.items
    start = shared_start(messages, slots, items)
    if start == len(slots):
        return Change(start, start, start, start)
    old_stop, new_stop, covered = _kept_end(messages, slots, items, start)
    lost = [slot for slot in slots[start:old_stop] if messages[slot.at].role == "assistant"]
    if not lost:
        return None
    if covered > new_stop:
        shorter = new_stop < old_stop
        return Change(start, old_stop, new_stop, covered) if shorter else None
    # The session's end is gone too. An edit, a subagent and a side request all look like that.
    seen = {slot.digest for slot in lost}
    rest = items[start:]
    keeps_a_reply = len(items) < len(slots) and any(item.digest in seen for item in rest)
    first = next((at for at, item in enumerate(items) if item.role == "assistant"), len(items))
    for at in range(start, first):
        if _ANNOUNCES_SUMMARY.search(chat.decode(items[at]).text[:_OPENING_CHARS]):
            return Change(start, len(slots), at + 1, at + 1)
    if keeps_a_reply and start <= first:
        return Change(start, len(slots), first, first)
    return None


def apply_change(conversation: Conversation, chat: Chat, change: Change) -> None:
    history = conversation.history
    slots = slots_of(history.messages)
    start, old_stop, new_stop, covered = change
    kept = [*chat.items[:start], *chat.items[new_stop:covered]]
    for slot, item in zip([*slots[:start], *slots[old_stop:]], kept, strict=True):
        if slot.digest != item.digest:
            _prune(conversation, slot.at, chat.decode(item), item.digest)
    if old_stop > start:
        new = chat.items[start:new_stop]
        summary = "\n\n".join(chat.decode(item).text for item in new)
        message = Message((Text(summary),), role="user")
        checkpoint = labelled(message, CLIENT, history.next_seq, [item.digest for item in new])
        stop = slots[old_stop].at if old_stop < len(slots) else len(history.messages)
        conversation.compact(summary, end_of(history.messages, slots, start), stop, checkpoint)


def _same(messages: Sequence[Message], slot: Slot, item: Item) -> bool:
    pruned = item.call_id is not None and item.call_id == messages[slot.at].tool_call_id
    return pruned or slot.digest == item.digest


def _kept_end(
    messages: Sequence[Message], slots: Sequence[Slot], items: Sequence[Item], start: int
) -> tuple[int, int, int]:
    """Where the longest kept end of the session begins in each history, and ends in the new."""
    ends = [at + 1 for at in range(start, len(items)) if _same(messages, slots[-1], items[at])]
    best = (len(slots), start, start)
    for end in ends[-_TRIED_ENDS:]:
        old, new = len(slots), end
        while min(old, new) > start and _same(messages, slots[old - 1], items[new - 1]):
            old, new = old - 1, new - 1
        while 0 < old < len(slots) and slots[old].at == slots[old - 1].at:
            old, new = old + 1, new + 1
        if old < best[0]:
            best = (old, new, end)
    return best


def _prune(conversation: Conversation, at: int, message: Message, digest: str) -> None:
    """The event that DSH writes for a pruned result, so that its original stays in reach."""
    history, session = conversation.history, conversation.session
    seq, old = history.next_seq, history.surface[at]
    message = labelled(message, CLIENT, seq, [digest])
    now = int(session.data.frontend.clock() * 1000)
    position = {"turn": history.turn, "step": history.step}
    session.record(Event(seq, now, "tool/result", position, message, (old, old), (old,)))
