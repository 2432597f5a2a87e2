"""What is asked of a model, and what it answered."""

from typing import Literal, TypeAlias

from msgspec import Struct

from dsh_core.model.chunks import Finish
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import PROMPT_ROLES, HasBlocks, Message
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.route import Route as Route

Purpose: TypeAlias = Literal["step", "compaction", "side"]

NO_ROUTE = Route("transcript", "unknown")
"""Of a transcript that names none. Nobody can choose it, so it is not among the routes seen."""


class ToolSchema(Struct, frozen=True):
    """A tool as the model is told of it. `parameters` is a JSON schema."""

    name: str
    parameters: Json = {}
    description: str = ""


class Request(Struct, frozen=True):
    """What is about to be sent to the model. The system prompt is among its messages."""

    route: Route
    """The model that is asked."""
    messages: tuple[Message, ...] = ()
    """The history, as earlier plugins have edited it."""
    tools: tuple[ToolSchema, ...] = ()
    """The client's tools, and then the plugins'."""
    allowed_tools: frozenset[str] | None = None
    """What `tool_choice` lets the model call: None for any, empty for `"none"`."""
    purpose: Purpose = "step"
    """`compaction` asks for a summary. A `side` request counts tokens, or prefills its reply."""
    signs_reasoning: bool = False
    """The frontend knows that this reply's reasoning will be signed."""
    wants_json: bool = False
    """The client asked for JSON output, and will parse the reply's text as one document."""
    size_limit: int | None = None
    """Set for a summary that should see the originals: shorten only to fit so many characters."""
    cache_seconds: float | None = None
    """The lifetime that the client asks of the prompt cache, if it names one."""
    max_tokens: int | None = None
    """The client's limit on the reply, if the frontend knows it."""

    @property
    def instructions(self) -> tuple[str, ...]:
        """The texts of the system prompt."""
        return tuple(message.text for message in self.messages if message.role in PROMPT_ROLES)

    def offers(self, tool: str) -> bool:
        """Whether a tool of this name is among `tools`."""
        return any(schema.name == tool for schema in self.tools)


class Reply(HasBlocks, frozen=True):
    """A whole reply, after every stage."""

    finish: Finish
    """How it ended."""
    request: Request
    """What the model was sent."""
    continuing: bool = False
    """A plugin has already asked for another step in this turn."""
    usage: TokenUsage | None = None
    """As the provider reported it, or None if it did not."""
    can_continue: bool = True
    """False where a `Continue` would bring no further step, as after the turn's eighth."""
