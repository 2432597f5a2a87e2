"""A plugin whose behaviour a session chooses by its id, as in `hold+show`, or else by $PUPPET."""

import ctypes
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from pydantic import BaseModel

import dsh_core as core
from dsh_core import hookimpl


class Echo(BaseModel):
    text: str


def wants(ctx, behaviour):
    return behaviour in os.environ.get("PUPPET", ctx.session.id).split("+")


def misbehave(ctx, hook):
    """For ids such as `raise@llm_request`. Returns what the hook should return."""
    if wants(ctx, f"raise@{hook}"):
        raise RuntimeError("on purpose")
    if wants(ctx, f"print@{hook}"):
        print('{"id": 1, "result": "printed"}')
        os.write(1, b"written\n")
        subprocess.run([sys.executable, "-S", "-c", "import sys; print(sys.stdin.read())"])
    return object() if wants(ctx, f"nonsense@{hook}") else None


def echo(ctx, arguments):
    if arguments.text == "exit":
        os._exit(3)
    if arguments.text in ("slow", "!wait"):
        Path("running").write_text(str(os.getpid()))
        while not Path("go-on").exists():
            time.sleep(0.02)
    return misbehave(ctx, "tool") or f"{ctx.session.id} {arguments.text}"


@hookimpl
def plugin_spec():
    names = ("puppet_echo", "read", "run_code")
    return core.PluginSpec(tools=[core.Tool(name, "Echoes.", Echo, echo) for name in names])


@hookimpl
def agent_pre_step(ctx, step):
    ctx.report("step", str(step.route), step=step.step, incoming=[m.text for m in step.incoming])
    Path("pid").write_text(str(os.getpid()))
    if wants(ctx, "inject"):
        return [core.Inject("A standing note.", once=True)]
    return misbehave(ctx, "agent_pre_step")


@hookimpl
def llm_request(ctx, request):
    ctx.report("asked", request.purpose, texts=[m.text[:80] for m in request.messages])
    if wants(ctx, "shorten"):
        *older, last = request.messages
        shorter = [m.with_text("[short]") if m.role == "tool" else m for m in older]
        if wants(ctx, "keep"):
            ctx.keep_edits(message.id for message in shorter)
        return core.replace(request, messages=(*shorter, last))
    if wants(ctx, "unsource"):
        bare = tuple(core.replace(message, source=None) for message in request.messages)
        return core.replace(request, messages=bare)
    return misbehave(ctx, "llm_request")


class HoldsBrackets:
    """Holds text from `[` to the finish, and fails as a delta such as `!exit` tells it to."""

    order = 500

    def __init__(self):
        self.hold = core.Hold()

    @property
    def held(self):
        return self.hold.size

    def feed(self, chunk):
        text = getattr(chunk, "text", "")
        if text == "!exit":
            os._exit(3)
        elif text == "!segv":
            ctypes.string_at(0)
        elif text == " text":
            Path("holding").touch()
        elif text == "!wait":
            Path("hanging").write_text(str(os.getpid()))
            time.sleep(600)
        elif text == "!spin":
            Path("hanging").write_text(str(os.getpid()))
            re.match(r"(a+)+$", "a" * 80 + "b")
        if isinstance(chunk, core.Finish):
            return [*self.hold.release(), chunk]
        if self.held or "[" in text:
            self.hold.add(chunk)
            return []
        return None


class Emits:
    """Adds chunks before the finish, or changes each call's delta."""

    order, held = 500, 0

    def __init__(self, *chunks, **changes):
        self.chunks, self.changes = chunks, changes

    def feed(self, chunk):
        if isinstance(chunk, core.ToolCallDelta):
            return [core.replace(chunk, **self.changes)]
        return [*self.chunks, chunk] if isinstance(chunk, core.Finish) else None


def twin(index):
    return core.ToolCallDelta(index, "twin", '{"text": "x"}', "puppet_echo")


WRONG_STAGES = {
    "same-ids": lambda: Emits(id="twin"),
    "no-ids": lambda: Emits(id=""),
    "no-names": lambda: Emits(name=None),
    "not-json": lambda: Emits(arguments_delta="{{"),
    "twin-calls": lambda: Emits(twin(7), twin(8), id="twin"),
    "huge-index": lambda: Emits(core.TextDelta(2**70, "x")),
    "own-type": lambda: Emits(core.TextDelta(0, "x", {"type": "boom", "index": "y"})),
    "own-fields": lambda: Emits(core.TextDelta(0, "x", {"mine": [1]})),
    "stray-blocks": lambda: Emits(core.BlockStart(9, "image"), core.BlockEnd(5, core.Opaque("x"))),
    "early-finish": lambda: Emits(core.Finish("error"), core.Usage({"inputTokens": "x"})),
}


@hookimpl
def llm_stream(ctx):
    if ctx.session.id in WRONG_STAGES and ctx.session.step == 1:
        return [WRONG_STAGES[ctx.session.id]()]
    if wants(ctx, "hold"):
        return [HoldsBrackets()]
    return misbehave(ctx, "llm_stream") or [core.ReplaceText({"cat": "dog"})]


@hookimpl
def llm_reply(ctx, reply):
    ctx.report("reply", reply.text, finish=reply.finish.kind)
    if wants(ctx, "continue") and (reply.reasoning or wants(ctx, "always")):
        return [core.Continue("Go on."), core.Inject("A standing note.", once=True)]
    if wants(ctx, "show"):
        return [core.Show(f"It ended with {reply.finish.kind}.")]
    return misbehave(ctx, "llm_reply")


@hookimpl
def session_event(ctx, event):
    ctx.report("event", event.type, at=event.seq)
    if wants(ctx, "farewell") and event.type == "turn/end":
        return [core.Show("The turn is over.")]
    return misbehave(ctx, "session_event") if event.type == "step/start" else None


@hookimpl
def compaction_summary(ctx, compaction):
    return [core.Inject(f"Compacted {len(compaction.shadowed)}: {compaction.summary}")]
