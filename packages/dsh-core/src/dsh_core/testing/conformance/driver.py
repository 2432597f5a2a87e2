"""What the suite asks of a frontend, and what it gives it."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, get_args, runtime_checkable

from dsh_core.model.jsonio import Json
from dsh_core.model.requests import ToolSchema
from dsh_core.testing.provider import ScriptedProvider

Feature: TypeAlias = Literal[
    "events",
    "requests",
    "replies",
    "usage",
    "finish reasons",
    "refusals",
    "cancelling",
    "notices",
    "no tools",
    "summaries",
    "history edits",
    "passing notes",
]
"""Something that a frontend or its client may lack. Scenarios that need it are then left out.

- `events`: plugins hear of a conversation's turns, steps and messages.
- `requests`: the frontend makes the requests, so plugins can add to them and edit them.
- `replies`: the client acts on the reply as the plugins left it.
- `usage`: plugins are told the provider's token counts.
- `finish reasons`: plugins are told why a reply ended.
- `refusals`: the frontend hears of the provider's errors, and can ask again.
- `cancelling`: it streams from the provider, and can hang up.
- `notices`: a notice reaches the client with the turn's answer.
- `no tools`: the client can do without tools.
- `summaries`: the client has `summarize`.
- `history edits`: the client keeps its own history, and has `drop` and `reword`.
- `passing notes`: the client sends `Setup.note`.
"""
FEATURES: tuple[Feature, ...] = get_args(Feature)
"""Every `Feature`."""


def _tool(name: str, *arguments: str) -> ToolSchema:
    properties = {argument: {"type": "string"} for argument in arguments}
    return ToolSchema(name, {"type": "object", "properties": properties}, "The client's own.")


# DSH has tools with these names and arguments, so it needs no others.
CLIENT_TOOLS = (_tool("read", "file_path"), _tool("write", "file_path", "content"))


@dataclass(frozen=True, kw_only=True)
class Setup:
    """One conversation's surroundings. Open the host as `Host(setup.plugins, home=setup.home)`."""

    plugins: Mapping[str, object]
    """Modules, by name. Another process can import them too."""
    home: Path
    """It holds the plugins' settings."""
    cwd: Path
    """Where the tools read and write."""
    provider: ScriptedProvider
    """Send the requests to its `url`, in either protocol, with no retries of the client's own."""
    tools: tuple[ToolSchema, ...]
    """The client's tools. There may be none."""
    note: Callable[[], str | None]
    """Call it for each request. Any text goes last, as a user's message that is not kept."""
    model: str = "deepseek-flash"
    system_prompt: str = "You are a careful assistant."

    @property
    def openai_tools(self) -> list[Json]:
        """`tools`, as OpenAI's API takes them."""
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in self.tools
        ]
        return [{"type": "function", "function": function} for function in functions]

    def run_tool(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Run one of `tools`. `arguments` is a mapping, or JSON text."""
        assert name in [tool.name for tool in self.tools], f"the client has no tool named {name}"
        values = json.loads(arguments) if isinstance(arguments, str) else arguments
        file = self.cwd / values["file_path"]
        if name == "write":
            file.write_text(values["content"], "utf-8")
        return str(file.read_text("utf-8"))


class Client(Protocol):
    """One conversation through the frontend."""

    def ask(self, prompt: str) -> str:
        """Run a whole turn, with its tools. Returns the replies' text, and any notices.

        If the turn fails or is stopped, it may raise an exception that says why.
        """


@runtime_checkable
class Summarizes(Protocol):
    """A client with the feature `summaries`."""

    def summarize(self, summary: str) -> None:
        """Put `summary` in place of all but the system prompt and the last three messages."""


@runtime_checkable
class EditsHistory(Protocol):
    """A client with the feature `history edits`. Positions do not count the system prompt."""

    def drop(self, start: int, stop: int) -> None:
        """Remove these messages."""

    def reword(self, position: int, text: str) -> None:
        """Give a prompt or a tool's result another text."""


Driver: TypeAlias = Callable[[Setup], AbstractContextManager[Client]]
"""Begins a conversation, and cleans up after it. A class with `__enter__` will do."""
