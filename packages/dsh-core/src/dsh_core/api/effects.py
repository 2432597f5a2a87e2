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


class Stop(Struct, frozen=True):
    """End the turn, and tell the person why.

    Calls that have not reached the client do not run, and no further step is asked for. From a
    stage it also ends the reply, and cancels the call to the provider.
    """

    text: str


class Deny(Struct, frozen=True):
    """From `tool_call`: the call does not run, and the model gets `reason` as an error result."""

    reason: str


class Retry(Struct, frozen=True):
    """From `llm_error`: build the request again and send it, at most three times in all."""


Effect: TypeAlias = Inject | Continue | Show | Stop
"""A change to the conversation that a hook or a stage may return."""
