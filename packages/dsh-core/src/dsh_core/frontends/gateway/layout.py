"""Which of a session's messages stand for which of the client's.

The session's history is what the model sees, so it has more than the client's: injected messages
and hidden rounds. An entry that the client does know says so in its id, `kind:seq:digests`, and the
history alone is then enough to line the two up.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dsh_core.frontends.gateway.chat import Chat, Item
from dsh_core.model.messages import Message

CLIENT = "client"
"""The client's copy goes upstream. A compaction's checkpoint stands for any number of items."""
STORED = "stored"
"""A reply that the client saw in another form. The session's copy goes upstream."""
AMENDS = "amends"
"""A notice that the client got as the end of the last reply, whose digest it therefore changes."""


class Slot(NamedTuple):
    at: int
    """The position in the session's history."""
    digest: str
    kind: str


def labelled(message: Message, kind: str, seq: int, digests: Iterable[str]) -> Message:
    return replace(message, id=f"{kind}:{seq}:{'.'.join(digests)}")


def slots_of(messages: Sequence[Message]) -> list[Slot]:
    """One for each of the client's items, in order."""
    slots: list[Slot] = []
    for at, message in enumerate(messages):
        kind, _, rest = message.id.partition(":")
        if digests := rest.partition(":")[2]:
            if kind == AMENDS:
                slots[-1:] = [Slot(slot.at, digests, STORED) for slot in slots[-1:]]
            else:
                slots += [Slot(at, digest, kind) for digest in digests.split(".")]
    return slots


def end_of(messages: Sequence[Message], slots: Sequence[Slot], count: int) -> int:
    """Where the first `count` items end in the history, with their hidden results and notices."""
    end = slots[count - 1].at + 1 if count else 0
    for message in messages[end:]:
        hidden_result = message.role == "tool" and not message.id.startswith(CLIENT)
        if not (hidden_result or message.id.startswith(AMENDS)):
            break
        end += 1
    return end


def splice(chat: Chat, messages: Sequence[Message], rewritten: Sequence[Message]) -> list[Item]:
    """The history to send: the client's own JSON wherever nothing has changed it."""
    pairs = zip(slots_of(messages), chat.items, strict=True)
    copies: dict[int, list[Item]] = {}
    stored = set()
    for slot, item in pairs:
        copies.setdefault(slot.at, []).append(item)
        if slot.kind == STORED:
            stored.add(slot.at)
    items: list[Item] = []
    for at, (message, sent) in enumerate(zip(messages, rewritten, strict=True)):
        own = copies.get(at, [])
        as_sent = message.id.startswith(CLIENT) and at not in stored
        if as_sent and (sent is message or len(own) != 1 or sent == message):
            items += own
        else:
            items += chat.encode(sent, own[0] if own else None)
    return items
