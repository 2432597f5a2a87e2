"""What is asked of a model, and what it answered."""

from msgspec import Struct

from dsh_core.model.chunks import Finish
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import HasBlocks, Message
from dsh_core.model.model_info import TokenUsage


class Route(Struct, frozen=True):
    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


NO_ROUTE = Route("transcript", "unknown")
"""Of a transcript that names none. Nobody can choose it, so it is not among the routes seen."""


class ToolSchema(Struct, frozen=True):
    name: str
    parameters: Json = {}
    description: str = ""


class Request(Struct, frozen=True):
    route: Route
    messages: tuple[Message, ...] = ()
    tools: tuple[ToolSchema, ...] = ()
    allowed_tools: frozenset[str] | None = None
    """What `tool_choice` lets the model call: None for any, empty for `"none"`."""
    purpose: str = "step"
    """`step`, or `compaction` for the request that asks for a summary."""
    signs_reasoning: bool = False
    """The frontend knows that this reply's reasoning will be signed."""
    wants_json: bool = False
    """The client asked for JSON output, and will parse the reply's text as one document."""
    instructions: tuple[str, ...] = ()
    """The parts of the system prompt that the frontend keeps apart from `messages`."""

    def offers(self, tool: str) -> bool:
        return any(schema.name == tool for schema in self.tools)


class Reply(HasBlocks, frozen=True):
    """A whole reply, after every stage."""

    finish: Finish
    request: Request
    continuing: bool = False
    """A plugin has already asked for another step in this turn."""
    usage: TokenUsage | None = None
    """As the provider reported it, or None if it did not."""
