"""Messages and their blocks.

`extra` holds fields that we do not know, and `replay` what the provider attached to one block,
such as a signature. Both survive `replace`, so change a value with it rather than making a new one.
"""

from typing import ClassVar, Literal, TypeAlias, get_args

from msgspec import Struct
from msgspec.structs import replace

from dsh_core.model.jsonio import Json
from dsh_core.model.route import Route

Role: TypeAlias = Literal["system", "developer", "user", "assistant", "tool"]
ROLES: tuple[Role, ...] = get_args(Role)
PROMPT_ROLES = ("system", "developer")
PLUGIN_SOURCE = "plugin:"
# On OpenAI-style routes DSH keeps the name of the reasoning field where a signature would be.
_FIELD_NAMES = ("reasoning", "reasoning_content", "reasoning_text")


class Text(Struct, frozen=True):
    """A block of text that the person reads."""

    type: ClassVar[str] = "text"
    text: str
    replay: Json | None = None
    extra: Json | None = None


class Reasoning(Struct, frozen=True):
    """A block of the model's thinking."""

    type: ClassVar[str] = "reasoning"
    text: str
    replay: Json | None = None
    extra: Json | None = None

    @property
    def signature(self) -> str | None:
        """The provider's signature, if any. It refuses a signed block whose text has changed."""
        replay = self.replay or {}
        found = replay.get("signature") or replay.get("thinkingSignature")
        return found if isinstance(found, str) and found not in _FIELD_NAMES else None


class ToolCall(Struct, frozen=True):
    """A block in which the model asks for a tool to be run."""

    type: ClassVar[str] = "tool-call"
    id: str
    name: str
    arguments: str
    """JSON text, as the model wrote it."""
    replay: Json | None = None
    extra: Json | None = None


class Opaque(Struct, frozen=True):
    """An image, or any other block that passes through unread."""

    type: str
    replay: Json | None = None
    extra: Json | None = None


Block: TypeAlias = Text | Reasoning | ToolCall | Opaque
"""One part of a message or a reply."""


class HasBlocks(Struct, frozen=True):
    """What a message and a reply have in common."""

    content: tuple[Block, ...]
    """The blocks, in order."""

    @property
    def text(self) -> str:
        """The text blocks, joined."""
        return "".join([block.text for block in self.content if type(block) is Text])

    @property
    def reasoning(self) -> str:
        """The reasoning blocks, joined."""
        return "".join([block.text for block in self.content if type(block) is Reasoning])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls, in order."""
        return [block for block in self.content if type(block) is ToolCall]

    @property
    def all_text(self) -> str:
        """Text, reasoning and call arguments, each block on a line of its own."""
        blocks = (block for block in self.content if not isinstance(block, Opaque))
        return "\n".join(b.arguments if isinstance(b, ToolCall) else b.text for b in blocks)

    @property
    def size(self) -> int:
        """Characters of text, reasoning and call arguments."""
        total = 0
        for block in self.content:
            if type(block) is Text or type(block) is Reasoning:
                total += len(block.text)
            elif type(block) is ToolCall:
                total += len(block.arguments)
        return total


class Message(HasBlocks, frozen=True, kw_only=True, gc=False):
    """One message of a conversation. It is frozen: edit it with `with_text` or `replace`."""

    role: str
    """`system`, `developer`, `user`, `assistant` or `tool`. A client's other roles pass through."""
    id: str = ""
    """Given when the message enters a session. A copy that DSH pruned keeps it."""
    source: Json | None = None
    """Where it came from. `source_kind`, `plugin` and `route` read it."""
    tool_call_id: str | None = None
    """In a tool's result, the id of the call that it answers."""
    is_error: bool = False
    """In a tool's result, whether the tool failed."""
    extra: Json | None = None
    """Fields that only the provider knows. They are sent back as they came."""

    @classmethod
    def of(cls, role: Role, text: str, *, tool_call_id: str | None = None) -> "Message":
        """A new message that holds one text."""
        return cls((Text(text),), role=role, tool_call_id=tool_call_id)

    @property
    def source_kind(self) -> str:
        """Who wrote it: `user`, `model`, `tool`, `compact-checkpoint`, `plugin:<name>`, …"""
        return str((self.source or {}).get("kind", ""))

    @property
    def plugin(self) -> str | None:
        """The plugin that injected this message."""
        kind = self.source_kind
        return kind.removeprefix(PLUGIN_SOURCE) if kind.startswith(PLUGIN_SOURCE) else None

    @property
    def route(self) -> Route | None:
        """The model that wrote it, if that is known."""
        source = self.source or {}
        model = source.get("model")
        return Route(str(source.get("provider", "")), str(model)) if model else None

    def with_text(self, text: str) -> "Message":
        """A copy whose text blocks are one block holding `text`. Other blocks stay."""
        blocks: list[Block] = []
        placed = False
        for block in self.content:
            if not isinstance(block, Text):
                blocks.append(block)
            elif not placed:
                blocks.append(replace(block, text=text))
                placed = True
        return replace(self, content=tuple(blocks) if placed else (*blocks, Text(text)))
