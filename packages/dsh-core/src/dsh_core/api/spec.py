"""What a plugin says about itself."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dsh_core.api.settings import Settings
from dsh_core.api.tools import Tool
from dsh_core.api.words import Words
from dsh_core.model.jsonio import Json
from dsh_core.model.requests import Route

API_VERSION = 1


@dataclass(frozen=True)
class Finding:
    """A plugin's verdict on a whole session, for `replay`, `scan` and the session's page."""

    title: str
    text: str
    data: Json = field(default_factory=dict)
    suggest: Json = field(default_factory=dict)
    """Settings worth changing, which `scan` prints as `config set` lines."""


@dataclass(frozen=True)
class Original:
    """How `config import` reads the settings of a JavaScript plugin that this one replaces."""

    defaults: Json
    """Values that the user never changed, and that are therefore not imported."""
    read_state_file: Callable[[Json], Mapping[str, Json]] | None = None
    """Maps `<namespace>.json` to values by scope: `global`, `session:ID` or `provider:ID`."""


@dataclass(frozen=True)
class PluginSpec:
    """What `plugin_spec` returns. Every field is optional."""

    about: Words | None = None
    """A line for `list` and the panel."""
    order: int = 500
    """Hooks of all plugins run from low to high, then by name."""
    settings: type[Settings] = Settings
    """The class of `ctx.settings`."""
    state: type[Any] = dict
    """A dataclass whose fields have defaults and JSON types."""
    tools: Sequence[Tool] = ()
    format_version: int = 1
    """Of the state and records. A session stored in a newer format switches the plugin off."""
    upgrade: Callable[[int, str, Any], Any] | None = None
    """Maps (older format version, record kind or `"state"`, value) to the current format."""
    review: Callable[[Any], Iterable[Finding]] | None = None
    """Called as `review(ctx)`. Its changes to `ctx` are dropped."""
    check: Callable[[Any, Sequence[Route]], Iterable[str]] | None = None
    """Called by `doctor` as `check(settings, routes_seen)`. Yields what looks wrong."""
    original: Original | None = None
    api_version: int = 1
    """The API that it was written for. One that does not say was written for the first."""
    required: bool = False
    """Fail closed: if the plugin raises, hangs or does not load, nothing goes on unchecked."""
    max_call_chars: int | None = None
    """The longest arguments that `tool_call` needs to see, so that longer ones can stream."""
    quick_stages: bool = False
    """Its stages never wait or run long, so a server need not give them a thread."""
    quick_hooks: bool = False
    """The same for its hooks, which may wait for `ctx` alone. They then have no deadline."""
    terms: Mapping[str, Words] = field(default_factory=dict)
    """What the panel shows for its tools' names and arguments, and for codes in its reports."""
