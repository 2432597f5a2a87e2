"""What each request weighs, with the plugins and without, in characters."""

from collections.abc import Set
from itertools import takewhile
from typing import Literal, TypeAlias

from msgspec import Struct

from dsh_core.model.history import History
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import PROMPT_ROLES, Message
from dsh_core.model.meter import RequestMeter
from dsh_core.model.requests import Request, Route, ToolSchema

REQUEST = "request"
"""The kind of activity in which the host reports these sizes."""
_LOOK_BACK = 20
"""Messages. A cache with entries only at the ends of requests looks this far back for one."""

Break: TypeAlias = Literal["", "recent", "old"]
"""Where a request first differs from the one before, unless it only extends it."""


class Sizes(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The data of that activity. The first release stored only the first five."""

    sent: int
    cached: int
    """The part of `sent` that the request before began with too."""
    plain: int
    """Without the plugins."""
    plain_cached: int
    added: int
    """The part of `sent` that is the plugins' tools, messages, calls and results."""
    tools: int = 0
    """The client's tool schemas."""
    prompt: int = 0
    """The system prompt."""
    broke: Break = ""
    plain_broke: Break = ""
    cache_seconds: float | None = None
    """The lifetime that the client asked for."""
    first: bool = False
    """The request before, if any, was made by another process and could not be compared."""
    extra: bool = False
    """It has no new input but the plugins' own, so without them it would not be made."""
    read_back: bool = False
    """A replay assumes one more request before it, to read shortened text back."""
    left_alone: bool = False
    recorded_plain: bool = False
    """The usage in its reply is from a recording that was made without the plugins."""

    @property
    def reported(self) -> int:
        """The size of the request that the reply's usage is for."""
        return self.plain if self.recorded_plain else self.sent


class RequestSizes:
    """Measures each request against the one before, at a cost that follows what changed."""

    def __init__(self, history: History, plugin_tools: Set[str]) -> None:
        self.recorded_plain = False
        """Set by a replay."""
        self._history = history
        self._plugin_tools = plugin_tools
        self._sent = RequestMeter()
        self._plain = RequestMeter(self._plain_size)
        self._ours = RequestMeter(lambda message: message.size - self._plain_size(message))
        self._route: Route | None = None
        self._tools = _ToolMeter(plugin_tools)
        self._plain_tools = _ToolMeter(plugin_tools)
        self._unsent = 0
        self._read_back = 0
        self._read_back_is_due = False
        self._compactions = 0

    def assume_read_back(self, chars: int) -> None:
        """Charge a replay for a request that it never makes, and for the page that would stay."""
        self._read_back += chars
        self._read_back_is_due = True

    def measure(self, original: Request, request: Request, notes: int, left_alone: bool) -> Sizes:
        """`notes` counts injected text that a replay only reports, but that would be paid for."""
        if self._compactions != len(self._history.compactions):
            self._compactions = len(self._history.compactions)
            self._read_back = 0
        unsent = notes + self._read_back
        sent, cached = self._sent.measure(request.messages)
        plain, plain_cached = self._plain.measure(original.messages)
        ours, _ = self._ours.measure(request.messages)
        tools = self._tools
        plain_tools = self._plain_tools
        tools.measure(request.tools)
        plain_tools.measure(original.tools)
        cached += tools.total + (0 if self._sent.broke_cache else min(unsent, self._unsent))
        # The tools come first in a request, so a change to them leaves nothing cached.
        same_route = request.route == self._route
        keeps = same_route and not tools.changed
        plain_keeps = same_route and not plain_tools.clients_changed
        prompt = takewhile(lambda message: message.role in PROMPT_ROLES, original.messages)
        sizes = Sizes(
            sent=sent + tools.total + unsent,
            cached=cached if keeps else 0,
            plain=plain + plain_tools.clients,
            plain_cached=plain_cached + plain_tools.clients if plain_keeps else 0,
            added=ours + tools.total - tools.clients + unsent,
            tools=plain_tools.clients,
            prompt=sum(message.size for message in prompt),
            broke=_break(self._sent, keeps) if self._route else "",
            plain_broke=_break(self._plain, plain_keeps) if self._route else "",
            cache_seconds=request.cache_seconds,
            first=self._route is None,
            extra=self._is_extra(original.messages),
            read_back=self._read_back_is_due,
            left_alone=left_alone,
            recorded_plain=self.recorded_plain,
        )
        self._route = request.route
        self._unsent = unsent
        self._read_back_is_due = False
        return sizes

    def _plain_size(self, message: Message) -> int:
        if self._is_plugins_input(message):
            return 0
        calls = message.tool_calls if message.role == "assistant" else []
        ours = [call for call in calls if call.name in self._plugin_tools]
        if ours and len(ours) == len(calls):
            return 0
        return message.size - sum(len(call.arguments) for call in ours)

    def _is_plugins_input(self, message: Message) -> bool:
        if message.role != "tool":
            return message.plugin is not None
        call = self._history.call(message.tool_call_id or "")
        return call is not None and call.name in self._plugin_tools

    def _is_extra(self, messages: tuple[Message, ...]) -> bool:
        count = sum(1 for _ in takewhile(self._is_plugins_input, reversed(messages)))
        return 0 < count < len(messages) and messages[-count - 1].role == "assistant"


class _ToolMeter:
    def __init__(self, plugin_tools: Set[str]) -> None:
        self.total = 0
        self.clients = 0
        self.changed = False
        self.clients_changed = False
        self._plugin_tools = plugin_tools
        self._tools: tuple[ToolSchema, ...] = ()
        self._clients_tools: list[ToolSchema] = []

    def measure(self, tools: tuple[ToolSchema, ...]) -> None:
        self.changed = tools != self._tools
        self.clients_changed = False
        if self.changed:
            clients_tools = [tool for tool in tools if tool.name not in self._plugin_tools]
            self.clients_changed = clients_tools != self._clients_tools
            self.total = sum(map(_schema_size, tools))
            self.clients = sum(map(_schema_size, clients_tools))
            self._tools = tools
            self._clients_tools = clients_tools


def _schema_size(tool: ToolSchema) -> int:
    return len(dump_json(tool).decode())


def _break(meter: RequestMeter, same_start: bool) -> Break:
    if same_start and not meter.broke_cache:
        return ""
    return "recent" if same_start and meter.new_messages <= _LOOK_BACK else "old"
