"""Runs a plugin's tool. Whatever goes wrong, the model gets a result that says what."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from dsh_core.api.tools import ToolError
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, Plugin, describe
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.settings.values import suggestion


class ToolResult(NamedTuple):
    """What a plugin's tool answered."""

    text: str
    is_error: bool = False


def run_tool(
    dispatcher: Dispatcher, plugins: Sequence[Plugin], name: str, arguments: Mapping[str, Any] | str
) -> ToolResult:
    tools = {tool.name: (plugin, tool) for plugin in plugins for tool in plugin.spec.tools}
    if name not in tools:
        return ToolResult(f"no plugin has a tool named {name}{suggestion(name, tools)}", True)
    plugin, tool = tools[name]
    reason = dispatcher.why_off(plugin) if dispatcher.is_enabled(plugin) else "enabled is false"
    if reason:
        return ToolResult(f"{plugin.name} is off: {reason}", True)
    context = HookContext(plugin, dispatcher.data)
    try:
        try:
            raw = load_json(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
            checked = tool.arguments.model_validate(raw)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"wrong arguments for {name}: {'; '.join(problems)}") from None
        except InputError as error:
            raise ToolError(f"wrong arguments for {name}: {error}") from None
        seconds = dispatcher.data.frontend.hook_seconds
        text = dispatcher.invoke(plugin, lambda: tool.run(context, checked), seconds)
        if not isinstance(text, str):
            raise TypeError(f"a tool must return text, not {text!r:.80}")
    except ToolError as error:
        return ToolResult(describe(error).removeprefix(f"{type(error).__name__}: "), True)
    except PLUGIN_ERRORS as error:
        dispatcher.fault(context, name, error)
        return ToolResult(f"{name} failed: {describe(error)}", True)
    dispatcher.commit(context)
    return ToolResult(text)
