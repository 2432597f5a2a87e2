"""Does one thing, which the setting `does` names: `deny`, say, or `stop in llm_request`."""

from typing import Any

from dsh_core.api import (
    Chunk,
    Context,
    Continue,
    Deny,
    Effect,
    Event,
    Inject,
    Message,
    PluginSpec,
    ProviderError,
    ReplaceText,
    Reply,
    Request,
    Retry,
    Settings,
    Show,
    Stage,
    Stop,
    TextDelta,
    ToolCall,
    ToolSchema,
    hookimpl,
    replace,
)

ADDED = "A plugin added this."
DENIED = "That file is off limits."
NOTICE = "A word for the person."
REDACTED = "[redacted]"
SECRET = "hunter2"
STOPPED = "A plugin has had enough."
UNWANTED = "Leave this out."


class PolicySettings(Settings):
    does: str = ""


_Context = Context[PolicySettings, Any]


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(settings=PolicySettings)


@hookimpl
def session_event(ctx: _Context, event: Event) -> list[Effect]:
    return _interruption(ctx, "session_event") if event.type == "step/start" else []


@hookimpl
def agent_pre_step(ctx: _Context) -> list[Effect]:
    if ctx.settings.does == "inject":
        return [Inject(ADDED, once=True)]
    if ctx.settings.does == "notice":
        return [Show(NOTICE)]
    return _interruption(ctx, "agent_pre_step")


@hookimpl
def llm_request(ctx: _Context, request: Request) -> Request | list[Effect]:
    messages = request.messages
    match ctx.settings.does:
        case "edit the system prompt":
            edited = [m.with_text(m.text + ADDED) if m.role == "system" else m for m in messages]
            return replace(request, messages=tuple(edited))
        case "add a message":
            return replace(request, messages=(*messages, Message.of("user", ADDED)))
        case "drop messages":
            return replace(request, messages=tuple(m for m in messages if UNWANTED not in m.text))
        case "swap tools":
            kept = [tool for tool in request.tools if tool.name != "write"]
            added = ToolSchema("added", {"type": "object", "properties": {}}, ADDED)
            return replace(request, tools=(*kept, added))
    return _interruption(ctx, "llm_request")


@hookimpl
def llm_error(ctx: _Context, error: ProviderError) -> Retry | list[Effect]:
    if ctx.settings.does == f"retry after {error.status} {error.kind}":
        return Retry()
    return _interruption(ctx, "llm_error")


@hookimpl
def llm_stream(ctx: _Context) -> list[Stage]:
    return [ReplaceText({"colour": "color"}), _Interrupts(ctx)]


@hookimpl
def tool_call(ctx: _Context, call: ToolCall) -> ToolCall | Deny | list[Effect]:
    if ctx.settings.does == "deny" and "forbidden" in call.arguments:
        return Deny(DENIED)
    if ctx.settings.does == "correct":
        return replace(call, arguments=call.arguments.replace("typo", "mended"))
    return _interruption(ctx, "tool_call")


@hookimpl
def tool_result(ctx: _Context, result: Message) -> str | list[Effect]:
    if ctx.settings.does == "redact":
        # The mark would be there twice if the hook were given its own edit.
        return result.text.replace(SECRET, "") + REDACTED
    return _interruption(ctx, "tool_result")


@hookimpl
def llm_reply(ctx: _Context, reply: Reply) -> list[Effect]:
    if ctx.settings.does == "continue" and reply.text.endswith("..."):
        return [Continue(ADDED)]
    if ctx.settings.does == "show":
        return [Show(NOTICE)]
    return _interruption(ctx, "llm_reply")


@hookimpl
def compaction_summary(ctx: _Context) -> list[Effect]:
    return _interruption(ctx, "compaction_summary")


class _Interrupts:
    order = 900
    held = 0

    def __init__(self, ctx: _Context) -> None:
        self._ctx = ctx

    def feed(self, chunk: Chunk) -> list[Chunk | Effect] | None:
        effects = _interruption(self._ctx, "stage") if isinstance(chunk, TextDelta) else []
        return [chunk, *effects] if effects else None


def _interruption(ctx: _Context, hook: str) -> list[Effect]:
    if ctx.settings.does == f"raise in {hook}":
        raise RuntimeError("on purpose")
    return [Stop(STOPPED)] if ctx.settings.does == f"stop in {hook}" else []
