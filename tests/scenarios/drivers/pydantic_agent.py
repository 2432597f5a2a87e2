"""A pydantic-ai agent that carries its history from run to run."""

import asyncio
from contextlib import contextmanager
from dataclasses import replace

from pydantic_ai import Agent, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from dsh_core import Host
from dsh_core.frontends.pydantic_ai import DshPlugins

from .sdk import async_openai_client


class PassingNote(AbstractCapability):
    def __init__(self, note):
        self.note = note

    async def before_model_request(self, ctx, request_context):
        note = self.note()
        extra = [ModelRequest([UserPromptPart(note)])] if note else []
        return replace(request_context, messages=[*request_context.messages, *extra])


class Client:
    def __init__(self, setup, host, model, runner, streamed):
        self.runner = runner
        self.streamed = streamed
        self.history = []
        self.notices = []
        self.agent = Agent(
            model,
            instructions=setup.system_prompt,
            tools=[as_tool(setup, schema) for schema in setup.tools],
            capabilities=[PassingNote(setup.note), DshPlugins(host, on_notice=self.notices.append)],
        )

    def ask(self, prompt):
        self.notices.clear()
        return self.runner.run(self.run(prompt)) + "".join(self.notices)

    async def run(self, prompt):
        async with self.agent.iter(prompt, message_history=self.history) as run:
            try:
                async for node in run:
                    if self.streamed and Agent.is_model_request_node(node):
                        async with node.stream(run.ctx) as events:
                            async for _ in events:
                                pass
            finally:
                self.history = run.all_messages()
        return run.result.output

    def summarize(self, summary):
        self.history[:-3] = [ModelRequest([UserPromptPart(summary)])]

    def drop(self, start, stop):
        del self.history[start:stop]

    def reword(self, position, text):
        message = self.history[position]
        first, *others = message.parts
        self.history[position] = replace(message, parts=[replace(first, content=text), *others])


def as_tool(setup, schema):
    def run(**arguments):
        return setup.run_tool(schema.name, arguments)

    return Tool.from_schema(run, schema.name, schema.description, schema.parameters)


@contextmanager
def pydantic_agent(setup, streamed):
    client = async_openai_client(setup.provider.url)
    model = OpenAIChatModel(setup.model, provider=OpenAIProvider(openai_client=client))
    with asyncio.Runner() as runner, Host(setup.plugins, home=setup.home) as host:
        yield Client(setup, host, model, runner, streamed)
        runner.run(client.close())
