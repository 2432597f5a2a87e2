"""One small agent behind every frontend, with an example installed beside our own plugins."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import anthropic
import openai
import pytest
from pydantic_ai import Agent, capture_run_messages
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from dsh_core import Chat, Host, TurnStoppedError
from dsh_core.frontends.pydantic_ai import DshPlugins
from dsh_core.testing.dsh import MODEL, StockDsh
from dsh_core.testing.provider import ScriptedProvider
from dsh_core.testing.stored import stored_bytes

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = {"type": "string"}
SCHEMAS = {
    "read": {"type": "object", "properties": {"file_path": TEXT}},
    "write": {"type": "object", "properties": {"file_path": TEXT, "content": TEXT}},
}
OPENAI_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}}
    for name, schema in SCHEMAS.items()
]
ANTHROPIC_TOOLS = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]
DIED = "The process died."
# Added to an example's source. A file named `<hook>.raise` or `<hook>.die` brings the trouble.
SABOTAGE = """

def _sabotaged(hook):
    import functools, os, pathlib

    @functools.wraps(hook)
    def call(*arguments):
        for order in pathlib.Path(__file__).parent.glob(hook.__name__ + ".*"):
            order.with_name("struck").touch()
            if order.suffix == ".die":
                os._exit(9)
            raise RuntimeError("sabotaged")
        return hook(*arguments)

    return call


for _name in {"agent_pre_step", "llm_reply", "tool_call", "tool_result"} & globals().keys():
    globals()[_name] = _sabotaged(globals()[_name])
"""


@dataclass
class Place:
    """The model, the folders, and the two tools that DSH has too."""

    model: ScriptedProvider
    root: Path

    @property
    def cwd(self):
        return self.root / "work"

    @property
    def site(self):
        return self.root / "site"

    def read(self, file_path: str) -> str:
        return (self.cwd / file_path).read_text("utf-8")

    def write(self, file_path: str, content: str) -> str:
        (self.cwd / file_path).write_text(content, "utf-8")
        return "Written."

    def run_tool(self, name, arguments):
        return getattr(self, name)(**arguments)


class Dsh:
    def __init__(self, place, stack):
        self._dsh = stack.enter_context(StockDsh(place.root, place.model))

    def ask(self, prompt):
        """All that the turn put in the log, since DSH has several places for a notice."""
        return json.dumps(self._dsh.run(prompt).events)


class InProcess:
    """Each turn resumes the conversation in a process of its own, which a plugin may kill."""

    def __init__(self, place, stack):
        if not hasattr(os, "fork"):
            pytest.skip("needs fork")
        self.place = place

    def ask(self, prompt):
        answer = self.place.root / "answer"
        answer.write_text(DIED)

        def work():
            sys.path.append(str(self.place.site))
            with Host() as host:
                try:
                    answer.write_text(self.turn(host, prompt))
                except TurnStoppedError as stop:
                    answer.write_text(str(stop))

        process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        process.start()
        process.join()
        assert process.exitcode in (0, 9)
        return answer.read_text()


class ChatLoop(InProcess):
    def turn(self, host, prompt):
        client = openai.OpenAI(base_url=f"{self.place.model.url}/v1", api_key="k")
        chat = Chat(host, model=MODEL, tools=OPENAI_TOOLS, id="main")
        self._run_calls(chat)  # Those that a killed process left.
        chat.add(prompt)
        while chat.needs_step:
            request = chat.request(stream=True, stream_options={"include_usage": True})
            list(chat.stream(client.chat.completions.create(**request)))
            self._run_calls(chat)
        return chat.reply["content"]

    def _run_calls(self, chat):
        for call in chat.calls:
            chat.add_result(call, self.place.run_tool(call.name, json.loads(call.arguments)))


class PydanticAgent(InProcess):
    def turn(self, host, prompt):
        place = self.place
        saved = place.root / "history.json"
        history = ModelMessagesTypeAdapter.validate_json(
            saved.read_bytes() if saved.exists() else "[]"
        )
        model = OpenAIChatModel(MODEL, provider=OpenAIProvider(f"{place.model.url}/v1", "k"))
        agent = Agent(model, tools=[place.read, place.write], capabilities=[DshPlugins(host)])
        with capture_run_messages() as messages:
            try:
                return agent.run_sync(prompt, message_history=history).output
            finally:
                saved.write_bytes(ModelMessagesTypeAdapter.dump_json(messages))


class Gateway:
    """A client that keeps its history, and a `serve` process that is started again if it dies."""

    def __init__(self, place, stack):
        self.place = place
        self.messages = []
        self._stack = stack
        self._url = None

    def ask(self, prompt):
        self._url = self._url or self._serve()
        self.messages.append({"role": "user", "content": prompt})
        try:
            while (answer := self.step(self._url)) is None:
                pass
        except (openai.APIStatusError, anthropic.APIStatusError) as refusal:
            return str(refusal)
        except Exception:  # Each client has its own errors for a connection that was lost.
            assert self._process.wait(10) == 9
            self._url = None
            return DIED
        return answer

    def _serve(self):
        argv = ["-m", "dsh_core", "serve", "--upstream", self.place.model.url, "--port", "0"]
        self._process = self._stack.enter_context(
            subprocess.Popen(
                [sys.executable, *argv], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )
        )
        self._stack.callback(self._process.terminate)
        addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in self._process.stdout)
        return next(filter(None, addresses))[0]


class OpenAIGateway(Gateway):
    def step(self, url):
        with openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0) as client:
            response = client.chat.completions.create(
                model=MODEL, messages=self.messages, tools=OPENAI_TOOLS
            )
        reply = response.choices[0].message
        self.messages.append(reply.to_dict())
        for call in reply.tool_calls or ():
            result = self.place.run_tool(call.function.name, json.loads(call.function.arguments))
            self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return None if reply.tool_calls else reply.content or ""


class AnthropicGateway(Gateway):
    def step(self, url):
        request = {"model": MODEL, "messages": self.messages, "tools": ANTHROPIC_TOOLS}
        results = []
        with (
            anthropic.Anthropic(base_url=url, api_key="k", max_retries=0) as client,
            client.messages.stream(max_tokens=999, **request) as stream,
        ):
            for event in stream:
                # As Claude Code does, it runs each call as soon as the call has arrived.
                if event.type == "content_block_stop" and event.content_block.type == "tool_use":
                    call = event.content_block
                    result = self.place.run_tool(call.name, call.input)
                    results.append(
                        {"type": "tool_result", "tool_use_id": call.id, "content": result}
                    )
            blocks = stream.get_final_message().content
        self.messages.append({"role": "assistant", "content": blocks})
        if not results:
            return "".join(block.text for block in blocks if block.type == "text")
        self.messages.append({"role": "user", "content": results})
        return None


FRONTENDS = {
    "dsh": Dsh,
    "chat": ChatLoop,
    "pydantic-ai": PydanticAgent,
    "gateway-openai": OpenAIGateway,
    "gateway-anthropic": AnthropicGateway,
}


class Installed:
    """An agent that has one example."""

    def __init__(self, place, frontend, home, stack):
        self.model = place.model
        self.cwd = place.cwd
        self._site = place.site
        self._frontend = frontend
        self._home = home
        self._stack = stack

    def configure(self, settings):
        (self._home / "settings.yaml").write_text(json.dumps(settings))

    def ask(self, *replies):
        """One turn, in which the model would give `replies`. Returns what the person is told."""
        self.model.replies.clear()
        self.model.add(*replies)
        answer = self._frontend.ask(f"Task {len(self.model.requests)}.")
        assert [request.rejected for request in self.model.requests if request.rejected] == []
        return answer

    def ask_in_trouble(self, hook, trouble, *replies):
        """The same, while `hook` does `raise` or `die`."""
        order = self._site / f"{hook}.{trouble}"
        order.touch()
        answer = self.ask(*replies)
        order.unlink()
        (self._site / "struck").unlink()  # It is missing if the hook was never reached.
        return answer

    def sent(self):
        return b"".join(request.raw for request in self.model.requests).decode()

    def stored(self):
        """All that is in the home once the frontend has ended."""
        self._stack.close()
        return stored_bytes(self._home)


@pytest.fixture(params=FRONTENDS)
def install(request, tmp_path, dsh_home, monkeypatch):
    """`install("veto")` is an agent with that example, behind each frontend in turn."""

    def install(name):
        place = Place(stack.enter_context(ScriptedProvider(call_ids="random")), tmp_path)
        info = place.site / f"{name}-1.dist-info"
        for folder in (info, place.cwd, dsh_home):
            folder.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[dsh_core.plugins]\n{name} = {name}\n")
        source = (EXAMPLES / f"{name}.py").read_text("utf-8")
        (place.site / f"{name}.py").write_text(source + SABOTAGE, "utf-8")
        monkeypatch.setenv("PYTHONPATH", str(place.site))
        return Installed(place, FRONTENDS[request.param](place, stack), dsh_home, stack)

    with ExitStack() as stack:
        yield install
