"""What every frontend decides in the same way, also one that works on raw events."""

from collections.abc import Sequence

from dsh_core.model.chunks import Finish
from dsh_core.model.events import TurnEndReason
from dsh_core.model.requests import ToolSchema
from dsh_core.runtime.sessions.session import Session

MAX_RETRIES = 3
"""For one request of the client's, whoever asks for them."""
MAX_ROUNDS = 12
"""Hidden rounds and the reply that ends them. In the last, the model is told to call no tool."""


def plugin_tools(session: Session, client_tools: Sequence[ToolSchema]) -> tuple[ToolSchema, ...]:
    """The plugins' tools to offer beside the client's. On a clash of names the client's wins.

    A model that is given no tools gets none of ours, since it may not support them.
    """
    taken = {tool.name for tool in client_tools}
    return tuple(tool for tool in session.tools() if taken and tool.name not in taken)


def turn_end_reason(finish: Finish) -> TurnEndReason:
    return "max-tokens" if finish.kind == "max-tokens" else "completed"
