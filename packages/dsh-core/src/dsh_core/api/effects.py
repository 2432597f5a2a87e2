"""Changes to the conversation. Hooks return them, and the host waits for a legal moment."""

from typing import TypeAlias

from msgspec import Struct


class Inject(Struct, frozen=True):
    """Add a user-role message at the next step, after all tool results."""

    text: str
    once: bool = False
    """Skip it while the model still sees an earlier copy. It returns after a compaction."""


class Continue(Struct, frozen=True):
    """Like `Inject`, and ask for another step if the model has stopped."""

    text: str


class Show(Struct, frozen=True):
    """Text for the person, which also enters the history.

    From a stage or `llm_reply` it ends the reply, unless the turn is being continued. After a
    failed reply, and from other hooks, it is a notice at the end of the turn.
    """

    text: str


Effect: TypeAlias = Inject | Continue | Show
