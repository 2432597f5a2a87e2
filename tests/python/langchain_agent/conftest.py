import asyncio
import os

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langchain_deepseek import ChatDeepSeek
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langsmith import tracing_context

from dsh_core.frontends.langchain import DshPlugins
from dsh_core.testing.provider import ScriptedProvider


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    """Whatever the developer's environment says, nothing goes to LangSmith."""
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
        monkeypatch.delenv(name)
    with tracing_context(enabled=False):
        yield


@pytest.fixture
def provider():
    """Unlike the usual one, it may refuse requests."""
    with ScriptedProvider(call_ids="random") as provider:
        yield provider


@pytest.fixture
def model(provider):
    def model(package="openai", name="m", **options):
        options |= {"model": name, "api_key": "k", "max_retries": 0}
        if package == "anthropic":
            return ChatAnthropic(base_url=provider.url, max_tokens=2000, **options)
        if package == "deepseek":
            return ChatDeepSeek(api_base=provider.url + "/v1", **options)
        return ChatOpenAI(base_url=provider.url + "/v1", stream_usage=True, **options)

    return model


class Agent:
    """An agent with the tool `read`. Without a `host` it has no plugins."""

    def __init__(self, host, model, contents, *, before=(), after=(), **options):
        @tool
        def read(path: str) -> str:
            """Read a file."""
            self.read.append(path)
            return contents(path)

        self.read = []
        self.notices = []
        self.tokens = []
        ours = [DshPlugins(host, on_notice=self.notices.append)] if host else []
        options = {"tools": [read], "checkpointer": InMemorySaver()} | options
        self.graph = create_agent(model, middleware=[*before, *ours, *after], **options)

    def ask(self, prompt, thread="1", how="invoke", **config):
        """Returns the state. `how` is one of invoke, ainvoke, stream and astream."""
        given = {"messages": [HumanMessage(prompt)]} if isinstance(prompt, str) else prompt
        arguments = (given, {"configurable": {"thread_id": thread, **config}})
        modes = ["values", "messages"]

        async def awaited():
            if how == "ainvoke":
                return [("values", await self.graph.ainvoke(*arguments))]
            return [event async for event in self.graph.astream(*arguments, stream_mode=modes)]

        if how == "invoke":
            return self.graph.invoke(*arguments)
        if how == "stream":
            events = list(self.graph.stream(*arguments, stream_mode=modes))
        else:
            events = asyncio.run(awaited())
        shown = [event[0] for mode, event in events if mode == "messages"]
        self.tokens = [message for message in shown if isinstance(message, AIMessage)]
        return [event for mode, event in events if mode == "values"][-1]

    def answer(self, *arguments, **options):
        return self.ask(*arguments, **options)["messages"][-1].text

    @property
    def streamed(self):
        return "".join(token.text for token in self.tokens)


@pytest.fixture
def agent(model, contents):
    return lambda host, llm=None, **options: Agent(host, llm or model(), contents, **options)
