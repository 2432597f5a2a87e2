"""Notes what a plugin sees, as a line of JSON each, and changes nothing."""

import json
from pathlib import Path
from typing import Any

import msgspec
from pydantic import BaseModel

from dsh_core.api import (
    Compaction,
    Context,
    Event,
    Message,
    PluginSpec,
    Reply,
    Request,
    Settings,
    Tool,
    hookimpl,
)

DESCRIPTION = "The plugin's own."
TOOL = "spy_echo"


class SpySettings(Settings):
    log: str = ""


class _Echo(BaseModel):
    text: str = ""


_Context = Context[SpySettings, Any]


@hookimpl
def plugin_spec() -> PluginSpec:
    # The client has a tool named read too.
    tools = [Tool(name, DESCRIPTION, _Echo, _echo) for name in (TOOL, "read")]
    return PluginSpec(order=100, settings=SpySettings, tools=tools)


@hookimpl
def session_event(ctx: _Context, event: Event) -> None:
    message = event.message and _outline(event.message)
    _note(ctx, "session_event", type=event.type, data=event.data, message=message)


@hookimpl
def llm_request(ctx: _Context, request: Request) -> None:
    if request.purpose == "step":
        _note(
            ctx,
            "llm_request",
            messages=[_outline(message) for message in request.messages],
            tools=[(tool.name, tool.description) for tool in request.tools],
            log=[event.message.text for event in ctx.session.events if event.message],
        )


@hookimpl
def llm_reply(ctx: _Context, reply: Reply) -> None:
    usage = msgspec.to_builtins(reply.usage)
    _note(ctx, "llm_reply", text=reply.text, finish=reply.finish.kind, usage=usage)


@hookimpl
def compaction_summary(ctx: _Context, compaction: Compaction) -> None:
    shadowed = [event.message.text for event in compaction.shadowed if event.message]
    _note(ctx, "compaction_summary", summary=compaction.summary, shadowed=shadowed)


def _echo(ctx: _Context, arguments: _Echo) -> str:
    _note(ctx, "tool", text=arguments.text)
    return f"The plugin echoes {arguments.text}"


def _outline(message: Message) -> dict[str, Any]:
    return {
        "role": message.role,
        "text": message.text,
        "plugin": message.plugin,
        "calls": [(call.id, call.name, call.arguments) for call in message.tool_calls],
        "call_id": message.tool_call_id,
        "is_error": message.is_error,
    }


def _note(ctx: _Context, hook: str, **facts: Any) -> None:
    if ctx.settings.log:
        line = json.dumps({"hook": hook, "session": ctx.session.id, **facts})
        with Path(ctx.settings.log).open("a", encoding="utf-8") as file:
            file.write(line + "\n")
