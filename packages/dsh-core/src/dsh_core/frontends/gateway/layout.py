"""Which of a session's messages stand for which of the client's.

The session's history is what the model sees, so it has more than the client's: injected messages
and hidden rounds. An entry that the client does know says so in its id, `kind:seq:digests`, and the
history alone is then enough to line the two up.
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dsh_core.frontends.gateway.chat import Chat, Item
from dsh_core.model.messages import Message

CLIENT = "client"
"""The client's copy goes upstream. A compaction's checkpoint stands for any number of items."""
STORED = "stored"
"""A reply that the client saw in another form. The session's copy goes upstream."""
AMENDS = "amends"
"""A notice that the client got as the end of the last reply, whose digest it therefore changes."""


class Slot(Struct, frozen=True, gc=False):
    at: int
    """The position in the session's history."""
    digest: str


def labelled(message: Message, kind: str, seq: int, digests: Iterable[str]) -> Message:
    return replace(message, id=f"{kind}:{seq}:{'.'.join(digests)}")


def slots_of(messages: Sequence[Message]) -> list[Slot]:
    """One for each of the client's items, in order."""
    slots: list[Slot] = []
    for at, message in enumerate(messages):
        if message.id.startswith(AMENDS):
            slots[-1] = Slot(slots[-1].at, *_digests(message))
        else:
            for digest in _digests(message):
                slots.append(Slot(at, digest))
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
    items: list[Item] = []
    taken = 0
    following = [*messages[1:], None]
    for message, sent, after in zip(messages, rewritten, following, strict=True):
        kind = message.id.partition(":")[0]
        count = len(_digests(message)) if kind != AMENDS else 0
        own = chat.items[taken : taken + count]
        taken += count
        amended = after is not None and kind == CLIENT and after.id.startswith(AMENDS)
        if kind == CLIENT and not amended and (sent is message or count != 1 or sent == message):
            items += own
        else:
            items += chat.encode(sent, own[0] if own else None)
    if taken != len(chat.items):
        raise RuntimeError("the session does not stand for the client's history")
    return items


def _digests(message: Message) -> list[str]:
    parts = message.id.split(":")
    return parts[2].split(".") if len(parts) == 3 and parts[2] else []
