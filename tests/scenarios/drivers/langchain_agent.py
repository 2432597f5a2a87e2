"""A LangChain agent whose history is a thread of its checkpointer."""

import asyncio
from contextlib import contextmanager

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langsmith import tracing_context

from dsh_core import Host
from dsh_core.frontends.langchain import DshPlugins

THREAD = {"configurable": {"thread_id": "1"}}


class PassingNote(AgentMiddleware):
    def __init__(self, note):
        self.note = note

    def wrap_model_call(self, request, handler):
        note = self.note()
        extra = [HumanMessage(note)] if note else []
        return handler(request.override(messages=[*request.messages, *extra]))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


class Client:
    """With a `runner` it is asynchronous. If `streamed`, the answer is what the tokens say."""

    def __init__(self, setup, host, model, runner, streamed):
        self.runner = runner
        self.mode = "messages" if streamed else "updates"
        self.agent = create_agent(
            model,
            [as_tool(setup, schema) for schema in setup.tools],
            system_prompt=setup.system_prompt,
            middleware=[PassingNote(setup.note), DshPlugins(host)],
            checkpointer=InMemorySaver(),
        )

    def ask(self, prompt):
        arguments = ({"messages": [HumanMessage(prompt)]}, THREAD)

        async def collect():
            return [event async for event in self.agent.astream(*arguments, stream_mode=self.mode)]

        if self.runner:
            events = self.runner.run(collect())
        else:
            events = list(self.agent.stream(*arguments, stream_mode=self.mode))
        if self.mode == "messages":
            messages = [message for message, _ in events]
        else:
            messages = [message for event in events for message in replies_in(event)]
        return "".join(message.text for message in messages if isinstance(message, AIMessage))

    def summarize(self, summary):
        self.splice(0, -3, [HumanMessage(summary)])

    def drop(self, start, stop):
        self.splice(start, stop, [])

    def reword(self, position, text):
        message = self.agent.get_state(THREAD).values["messages"][position]
        self.splice(position, position + 1, [message.model_copy(update={"content": text})])

    def splice(self, start, stop, new):
        messages = self.agent.get_state(THREAD).values["messages"]
        kept = [*messages[:start], *new, *messages[stop:]]
        self.agent.update_state(THREAD, {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *kept]})


def replies_in(event):
    return event.get("model", {}).get("messages", ())


def as_tool(setup, schema):
    def run(**arguments):
        return setup.run_tool(schema.name, arguments)

    return StructuredTool.from_function(
        run, name=schema.name, description=schema.description, args_schema=schema.parameters
    )


@contextmanager
def langchain_agent(setup, protocol, awaited, streamed):
    options = {"model": setup.model, "api_key": "k", "max_retries": 0, "stream_usage": True}
    if protocol == "openai":
        model = ChatOpenAI(base_url=setup.provider.url + "/v1", **options)
    else:
        model = ChatAnthropic(base_url=setup.provider.url, **options)
    with (
        tracing_context(enabled=False),
        asyncio.Runner() as runner,
        Host(setup.plugins, home=setup.home) as host,
    ):
        yield Client(setup, host, model, runner if awaited else None, streamed)
