"""What each request weighs, with the plugins and without, in characters."""

from collections.abc import Set

from dsh_core.model.jsonio import dump_json
from dsh_core.model.meter import RequestMeter
from dsh_core.model.requests import Request, ToolSchema

REQUEST = "request"
"""The kind of activity in which the host reports these sizes."""


class RequestSizes:
    def __init__(self, plugin_tools: Set[str]) -> None:
        self._plugin_tools = plugin_tools
        self._sent = RequestMeter()
        self._plain = RequestMeter(lambda message: 0 if message.plugin else message.size)
        self._tools: tuple[ToolSchema, ...] = ()
        self._own_tools = self._added_tools = self._notes = 0

    def measure(self, original: Request, request: Request, notes: int) -> dict[str, int]:
        """`notes` counts injected text that a replay only reports, but that would be paid for."""
        sent, cached = self._sent.measure(request.messages)
        plain, plain_cached = self._plain.measure(original.messages)
        if request.tools == self._tools:
            cached += self._own_tools + self._added_tools
            plain_cached += self._own_tools
        else:
            self._weigh_tools(request.tools)
        cached += self._notes if notes >= self._notes else 0
        self._notes = notes
        return {
            "sent": sent + self._own_tools + self._added_tools + notes,
            "cached": cached,
            "plain": plain + self._own_tools,
            "plainCached": plain_cached,
            "added": self._added_tools + notes,
        }

    def _weigh_tools(self, tools: tuple[ToolSchema, ...]) -> None:
        sizes = {tool.name: len(dump_json(tool).decode()) for tool in tools}
        self._tools = tools
        self._added_tools = sum(size for name, size in sizes.items() if name in self._plugin_tools)
        self._own_tools = sum(sizes.values()) - self._added_tools
