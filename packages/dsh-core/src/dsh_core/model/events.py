"""A session's log: a header, then events under DSH's names."""

from typing import Literal, TypeAlias

from msgspec import Struct

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.phrase import Phrase


class Header(Struct, frozen=True):
    """What a session is called, and where it runs."""

    id: str
    cwd: str | None = None
    """The agent's working directory."""
    parent: str | None = None
    """Set for subagents only. They inherit the parent's settings."""


TurnEndReason: TypeAlias = Literal["completed", "max-tokens", "error", "aborted"]

DROP = "history/drop"
"""The type of event whose `seqs` leave the history with nothing in their place."""


class ClientCopy(Struct, frozen=True, gc=False):
    """Ties a message to the copy in the history that a client keeps for itself."""

    key: str
    """What the client's copy is recognised by."""
    kind: Literal["same", "edited", "reply", "notice"] = "same"
    """`edited` is a result that a plugin changed, and `reply` a reply that the client saw in
    another form. A `notice` reached the client as the end of the reply before it."""


class Event(Struct, frozen=True, gc=False):  # Numerous, and never part of a cycle.
    """One entry of a session's log, such as a message or the start of a turn."""

    seq: int
    """Its number in the log, from 0."""
    time: int
    """Milliseconds since the epoch."""
    type: str
    """DSH's name for it, such as `tool/result`. DSH and its plugins add more."""
    data: Json
    """Everything but the message, and without the recorded stream."""
    message: Message | None = None
    """Set on the events that make up the model's history."""
    replaces: tuple[int, int] | None = None
    """The first and last seq, by position in the history, that the message takes the place of."""
    sources: tuple[int, ...] = ()
    """The seqs of the events that it was made from."""
    before: int | None = None
    """The seq of the message that this one goes ahead of, if it does not go last."""
    client: ClientCopy | None = None
    """Set where the client keeps a copy of the message."""


class Compaction(Struct, frozen=True):
    """A summary, and the part of the history that it replaced."""

    id: str
    event: Event
    """The `compaction/summary` event."""
    summary: str
    shadowed_seqs: tuple[int, ...]
    """What the summary stands for, in history order."""
    shadowed: tuple[Event, ...]
    """Those of them that exist, with each pruned copy resolved to its full original."""
    checkpoint: Event
    """The message that took their place."""


class Activity(Struct, frozen=True, gc=False, omit_defaults=True):
    """Something that a plugin or the host did, for people to read. The model never sees it."""

    plugin: str
    kind: str
    """`repair`, `inject`, `show`, `warning`, `fault`, `request`, or a plugin's own word."""
    text: str
    data: Json
    time: int
    seq: int
    """The newest event when it happened."""
    turn: int
    step: int
    phrase: Phrase | None = None
    """`text` as data, if it was reported so."""

    def say(self, language: str) -> str:
        """`text` in the reader's language, or as it was reported if that is all there is."""
        return self.phrase.say(language) if self.phrase else self.text

    @property
    def is_request(self) -> bool:
        """It is the host's note of one request's sizes."""
        return self.kind == "request" and self.plugin == "core"
