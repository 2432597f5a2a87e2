"""A plugin with every policy hook. $POLICY or the session's id asks for more: `stop@tool_call`."""

import os
import re
import time
from pathlib import Path

import dsh_core as core
from dsh_core import hookimpl

if Path(os.environ["DSH_PLUGINS_HOME"], "break-import").exists():
    raise ImportError("on purpose")

SECRET = re.compile(r"SECRET-\w+-END")
EXTRA_TOOL = core.ToolSchema("extra", {"type": "object", "properties": {}}, "One more.")


def wants(ctx, behaviour):
    return behaviour in os.environ.get("POLICY", ctx.session.id).split("+")


def misbehave(ctx, hook):
    """Only in a session's first turn, so that the second shows what is left of it."""
    if ctx.session.turn != 1:
        return None
    if wants(ctx, f"raise@{hook}"):
        raise RuntimeError("on purpose")
    if wants(ctx, f"exit@{hook}"):
        os._exit(3)
    if wants(ctx, f"hang@{hook}"):
        time.sleep(600)
    return core.Stop("That is enough.") if wants(ctx, f"stop@{hook}") else None


@hookimpl
def plugin_spec():
    return core.PluginSpec(required="POLICY_REQUIRED" in os.environ)


@hookimpl
def agent_pre_step(ctx):
    if wants(ctx, "window"):
        ctx.report("window", str(ctx.model.window))
    if wants(ctx, "note"):
        return core.Inject("A standing note.", once=True)
    return misbehave(ctx, "agent_pre_step")


@hookimpl
def llm_request(ctx, request):
    ctx.report("prompts", "", history=ctx.session.messages[0].role, sent=request.messages[0].role)
    if wants(ctx, "free"):
        kept = [message for message in request.messages if message.text != "Drop me."]
        added = [core.Message.of("assistant", "Added reply."), core.Message.of("user", "Added.")]
        tools = [tool for tool in request.tools if tool.name != "write"]
        return core.replace(request, messages=[*kept, *added], tools=[*tools, EXTRA_TOOL])
    if wants(ctx, "spoil") or (wants(ctx, "spoil-summary") and request.purpose == "compaction"):
        *earlier, last = request.messages
        return core.replace(request, messages=[*earlier, last.with_text(f"{last.text} SPOILT")])
    return misbehave(ctx, "llm_request")


class Watches:
    order = 500
    held = 0

    def __init__(self, ctx):
        self.ctx = ctx

    def feed(self, chunk):
        if getattr(chunk, "text", "") == "HERE":
            stop = misbehave(self.ctx, "stage")
            return stop and [chunk, stop]
        return None


@hookimpl
def llm_stream(ctx):
    return misbehave(ctx, "llm_stream") or Watches(ctx)


@hookimpl
def tool_call(ctx, call):
    if "forbidden" in call.arguments and call.name != "run_code":
        return core.Deny("That file is off limits.")
    if "typo" in call.arguments and call.name != "run_code":
        return core.replace(call, arguments=call.arguments.replace("typo", "mended"))
    return misbehave(ctx, "tool_call")


@hookimpl
def tool_result(ctx, call, result):
    ctx.report("result", call.name)
    return misbehave(ctx, "tool_result") or SECRET.sub("[redacted]", result.text)


@hookimpl
def llm_error(ctx, error):
    ctx.report("error", error.kind, status=error.status)
    return core.Retry() if wants(ctx, "retry") else misbehave(ctx, "llm_error")


@hookimpl
def llm_reply(ctx, reply):
    if reply.usage:
        ctx.report("usage", "", input=reply.usage.total_input, output=reply.usage.output)
    return misbehave(ctx, "llm_reply")


@hookimpl
def session_event(ctx, event):
    return misbehave(ctx, "session_event") if event.type == "step/start" else None


@hookimpl
def compaction_summary(ctx):
    return misbehave(ctx, "compaction_summary")
