"""What comes after a reply, or after a refusal."""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.messages import Message, ToolCall
from dsh_core.model.provider_error import ProviderError


class _Outcome(Struct, frozen=True):
    chunks: Sequence[Chunk] = ()
    """The last of the reply's chunks for the client. The finish is not among them."""
    finish: Finish = Finish()
    """How the reply ended, for the client."""


class Again(_Outcome, frozen=True):
    """Begin another step at once: plugins have answered the calls, or want to ask again."""


class ClientCalls(_Outcome, frozen=True):
    """The client is to run `calls`, and to come back with their results."""

    calls: Sequence[ToolCall] = ()


class Done(_Outcome, frozen=True):
    """The turn is over."""

    notices: Sequence[Message] = ()
    """Text for the person. For a client with a history of its own, it is in `chunks` instead."""


class Failed(_Outcome, frozen=True):
    """The provider refused, or its reply broke off. Nothing entered the history."""

    error: ProviderError | None = None


Outcome: TypeAlias = Again | ClientCalls | Done | Failed
"""What `Step.finish` returns."""


class TurnStoppedError(RuntimeError):
    """A plugin stopped the turn before the model was asked. The message is for the person."""

    def __init__(self, text: str, plugin: str, failed: bool) -> None:
        super().__init__(text)
        self.plugin = plugin
        self.failed = failed
        """A required plugin failed, and did not ask for it."""
