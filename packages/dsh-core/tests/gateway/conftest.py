"""A gateway before a scripted provider, and a small client that keeps its own history."""

import http.client
import json
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from dsh_core import Host, Inject, PluginSpec, Tool
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing.provider import ScriptedProvider

PATHS = {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}
TOOLS = {
    "openai": [{"type": "function", "function": {"name": "read", "parameters": {}}}],
    "anthropic": [{"name": "read", "input_schema": {"type": "object"}}],
}


class Rig:
    def __init__(self, home, protocol):
        self.home, self.protocol = home, protocol
        self.provider = ScriptedProvider(binds_history=True)
        self.stack = ExitStack()

    def start(self, plugins=None, upstream=None, **options):
        self.stack.close()
        self._arguments = plugins, upstream, options
        self.host = self.stack.enter_context(Host(plugins or {}, home=self.home))
        gateway = Gateway(self.host, Options(upstream or self.provider.url, **options))
        self.panel_path = gateway.panel_path
        self.port = int(self.stack.enter_context(in_background(gateway)).rpartition(":")[2])
        return self

    def spawn(self, *arguments):
        """The real command, with the plugins that `install` made."""
        self.stack.close()
        argv = [sys.executable, "-m", "dsh_core", "serve", "--upstream", self.provider.url]
        self.process = subprocess.Popen(
            [*argv, "--port", "0", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self.stack.enter_context(self.process)
        self.stack.callback(self.process.kill)
        self.port = int(self.process.stdout.readline().split()[1].rpartition(b":")[2])
        return self

    def restart(self):
        plugins, upstream, options = self._arguments
        self.start(plugins, upstream, **options)

    def open(self, body, path=None, headers=(), method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path or PATHS[self.protocol], data, dict(headers))
        return connection

    def send(self, body, path=None, headers=(), method="POST"):
        with closing(self.open(body, path, headers, method)) as connection:
            response = connection.getresponse()
            return SimpleNamespace(
                status=response.status, headers=response.headers, raw=response.read()
            )

    def send_bytes(self, data):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(data)
            return connection.recv(65536)

    def client(self, **options):
        return Client(self, **options)

    def sent(self, at=-1):
        """An upstream request's history, as one entry for each block."""
        return [
            (message["role"], block)
            for message in self.provider.requests[at].body["messages"]
            for block in (_blocks(message) if self.protocol == "anthropic" else [message])
        ]

    def said(self, at=-1):
        return json.dumps(self.provider.requests[at].body["messages"], ensure_ascii=False)


class Client:
    def __init__(self, rig, key="sk-one", tools=True, stream=True, headers=(), **fields):
        self.rig, self.messages = rig, []
        self.headers = {"authorization": f"Bearer {key}", **dict(headers)}
        self.fields = {"model": "m", "stream": stream, **fields}
        if tools:
            self.fields["tools"] = TOOLS[rig.protocol] if tools is True else tools

    @property
    def body(self):
        return self.fields | {"messages": self.messages}

    def say(self, text, *replies):
        self.messages.append({"role": "user", "content": text})
        return self.ask(*replies)

    def answer(self, result, *replies):
        self.add_results(result)
        return self.ask(*replies)

    def add_results(self, result):
        """Give `result` for each call of the last reply."""
        last = self.messages[-1]
        if self.rig.protocol == "openai":
            calls = last["tool_calls"]
            self.messages += [
                {"role": "tool", "tool_call_id": call["id"], "content": result} for call in calls
            ]
        else:
            ids = [block["id"] for block in last["content"] if block["type"] == "tool_use"]
            results = [{"type": "tool_result", "tool_use_id": i, "content": result} for i in ids]
            self.messages.append({"role": "user", "content": results})

    def ask(self, *replies):
        self.rig.provider.add(*replies)
        reply = self.rig.send(self.body, headers=self.headers)
        reply.session = reply.headers["x-dsh-plugins-session"]
        reply.finish = reply.usage = reply.error = None
        if reply.status != 200:
            return reply
        if self.fields["stream"]:
            data = [line[6:] for line in reply.raw.splitlines() if line.startswith(b"data: ")]
            reply.events = [json.loads(line) for line in data if line != b"[DONE]"]
        else:
            reply.events = [json.loads(reply.raw)]
        reply.error = next((e["error"] for e in reply.events if "error" in e), None)
        message = (_read_openai if self.rig.protocol == "openai" else _read_anthropic)(reply)
        if reply.finish:
            self.messages.append(message)
        return reply


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _read_openai(reply):
    reply.text, reply.reasoning, calls = "", "", []
    for event in reply.events:
        reply.usage = event.get("usage") or reply.usage
        for choice in event.get("choices", ()):
            delta = choice.get("delta", choice.get("message"))
            reply.finish = choice.get("finish_reason") or reply.finish
            reply.text += delta.get("content") or ""
            reply.reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
            for call in delta.get("tool_calls") or ():
                if "id" in call:
                    assert call.get("index", len(calls)) == len(calls)
                    calls.append(
                        {"id": call["id"], "type": "function", "function": dict(call["function"])}
                    )
                else:
                    calls[call["index"]]["function"]["arguments"] += call["function"]["arguments"]
    reply.calls = [call["function"]["name"] for call in calls]
    optional = {"reasoning_content": reply.reasoning, "tool_calls": calls}
    return {"role": "assistant", "content": reply.text} | {k: v for k, v in optional.items() if v}


def _read_anthropic(reply):
    blocks, is_open, reply.usage = [], False, {}
    for event in reply.events:
        kind, delta = event.get("type", ""), event.get("delta", {})
        reply.usage |= event.get("message", event).get("usage", {})
        reply.finish = (delta or event).get("stop_reason") or reply.finish
        if kind == "message":
            blocks = event["content"]
        elif kind == "content_block_start":
            assert not is_open and event["index"] == len(blocks)
            blocks.append(dict(event["content_block"]))
            is_open = True
        elif kind.startswith("content_block_"):
            assert is_open and event["index"] == len(blocks) - 1
            is_open = kind == "content_block_delta"
            for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                blocks[-1][key] = blocks[-1].get(key, "") + delta[key]
            if not is_open and "partial_json" in blocks[-1]:
                blocks[-1]["input"] = json.loads(blocks[-1].pop("partial_json"))
    assert not (is_open and reply.finish)
    reply.text = "".join(block.get("text", "") for block in blocks)
    reply.reasoning = "".join(block.get("thinking", "") for block in blocks)
    reply.calls = [block["name"] for block in blocks if block["type"] == "tool_use"]
    return {"role": "assistant", "content": blocks}


@pytest.fixture(params=PATHS)
def protocol(request):
    return request.param


@pytest.fixture
def rig(protocol, dsh_home):
    rig = Rig(dsh_home, protocol)
    with rig.provider, rig.stack:
        yield rig


class Note(BaseModel):
    text: str = ""


@pytest.fixture
def notebook(plugin):
    """Numbers each step in an injected message, and has a tool that keeps notes in its state."""

    def note(ctx, arguments):
        ctx.state["notes"] = [*ctx.state.get("notes", []), arguments.text]
        return f"notes: {'+'.join(ctx.state['notes'])}"

    def agent_pre_step(ctx):
        ctx.state["step"] = ctx.state.get("step", 0) + 1
        return [Inject(f"[step {ctx.state['step']}]")]

    spec = PluginSpec(tools=[Tool("note", "Keep a note.", Note, note)])
    return {"notebook": plugin(spec, agent_pre_step=agent_pre_step)}
