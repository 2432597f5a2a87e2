"""The same small agent behind every frontend: it has one tool, `read`, and can be compacted."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from anthropic import Anthropic
from openai import OpenAI
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from dsh_core import Chat, Host
from dsh_core.frontends.pydantic_ai import DshPlugins
from dsh_core.testing.dsh import MODEL, SMALL_WINDOW, StockDsh
from dsh_core.testing.provider import ScriptedProvider

SCHEMA = {"type": "object", "properties": {"file_path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
SUMMARY = "## Primary Request and Intent\n- Read the logs.\n\n## Next Step\n- Go on."
NAMED = {"x-session-id": "main"}


@contextmanager
def stock_dsh(place):
    patches = SMALL_WINDOW if place.compacts else ()
    with StockDsh(place.root, place.model, patches=patches) as dsh:
        # DSH compacts by itself, once its small window is full.
        yield (lambda prompt: dsh.run(prompt).text), lambda: None
        dsh.assert_loadable()


@contextmanager
def chat_loop(place):
    def ask(prompt):
        chat.add(prompt)
        while chat.needs_step:
            deltas = list(chat.stream(client.chat.completions.create(**chat.request(stream=True))))
            for call in chat.calls:
                chat.add_result(call, place.read(**json.loads(call.arguments)))
        return "".join(delta.text for delta in deltas if delta.kind == "text")

    with (
        OpenAI(base_url=f"{place.model.url}/v1", api_key="k") as client,
        Host() as host,
        Chat(host, model=MODEL, tools=TOOLS, cwd=place.cwd) as chat,
    ):
        yield ask, lambda: chat.compact(SUMMARY, keep=3)


@contextmanager
def pydantic_agent(place):
    def ask(prompt):
        result = agent.run_sync(prompt, message_history=history)
        history[:] = result.all_messages()
        return result.output

    def compact():
        history[1:-3] = [ModelRequest([UserPromptPart(SUMMARY)])]

    history = []
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(f"{place.model.url}/v1", "k"))
    with Host() as host:
        agent = Agent(model, tools=[place.read], capabilities=[DshPlugins(host, cwd=place.cwd)])
        yield ask, compact


def openai_step(client, messages, read):
    response = client.chat.completions.create(model=MODEL, messages=messages, tools=TOOLS)
    reply = response.choices[0].message
    messages.append(reply.to_dict())
    for call in reply.tool_calls or ():
        result = read(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return None if reply.tool_calls else reply.content or ""


def anthropic_step(client, messages, read):
    tools = [{"name": "read", "input_schema": SCHEMA}]
    with client.messages.stream(model=MODEL, max_tokens=99, messages=messages, tools=tools) as out:
        blocks = out.get_final_message().content
    messages.append({"role": "assistant", "content": blocks})
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": read(**block.input)}
        for block in blocks
        if block.type == "tool_use"
    ]
    if not results:
        return "".join(block.text for block in blocks if block.type == "text")
    messages.append({"role": "user", "content": results})
    return None


@contextmanager
def through_gateway(client_type, suffix, step, place):
    def ask(prompt):
        messages.append({"role": "user", "content": prompt})
        while (answer := step(client, messages, place.read)) is None:
            pass
        return answer

    def compact():
        messages[1:-3] = [{"role": "user", "content": SUMMARY}]

    messages = []
    argv = [sys.executable, "-m", "dsh_core", "serve", "--upstream", place.model.url, "--port", "0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as gateway:
        try:
            addresses = (re.search(rb"http://127\.0\.0\.1:\d+", line) for line in gateway.stdout)
            url = next(filter(None, addresses)).group().decode()
            with client_type(base_url=url + suffix, api_key="k", default_headers=NAMED) as client:
                yield ask, compact
        finally:
            gateway.terminate()


FRONTENDS = {
    "dsh": stock_dsh,
    "chat": chat_loop,
    "pydantic-ai": pydantic_agent,
    "gateway-openai": partial(through_gateway, OpenAI, "/v1", openai_step),
    "gateway-anthropic": partial(through_gateway, Anthropic, "", anthropic_step),
}


@pytest.fixture(params=FRONTENDS)
def start(request, tmp_path, dsh_home):
    """`start(replies, files)` gives an agent with `ask`, `compact` and `sent`."""

    def begin(replies, files=(), settings=None, compacts=False):
        def read(file_path: str) -> str:
            return (cwd / file_path).read_text("utf-8")

        def sent():
            assert [step.rejected for step in model.steps if step.rejected] == []
            return [json.dumps(step.body["messages"], ensure_ascii=False) for step in model.steps]

        cwd = tmp_path / "work"
        cwd.mkdir()
        for name in files:
            (cwd / name).write_text(files[name], "utf-8")
        dsh_home.mkdir(parents=True)
        (dsh_home / "settings.yaml").write_text(json.dumps(settings or {}))
        model = stack.enter_context(ScriptedProvider(replies, summaries=[SUMMARY]))
        place = SimpleNamespace(root=tmp_path, cwd=cwd, model=model, read=read, compacts=compacts)
        ask, compact = stack.enter_context(FRONTENDS[request.param](place))
        return SimpleNamespace(ask=ask, compact=compact, sent=sent, model=model)

    with ExitStack() as stack:
        yield begin
