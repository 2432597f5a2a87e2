"""One agent loop over `Chat` and `AsyncChat`, with the real openai client."""

import asyncio
import inspect
import json

import openai
import pytest

from dsh_core import AsyncChat, Chat

PATH = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": PATH}}]


async def done(value):
    return await value if inspect.isawaitable(value) else value


class Loop:
    """One agent loop for every form of the API."""

    def __init__(self, form, provider, contents):
        self.is_async, self.streams = "async" in form, "stream" in form
        kind = openai.AsyncOpenAI if self.is_async else openai.OpenAI
        self.client = kind(base_url=provider.url + "/v1", api_key="k", max_retries=0)
        self.runner = asyncio.Runner()
        self.contents, self.read, self.notices, self.shown = contents, [], [], ""

    def open(self, host, tools=TOOLS, model="m", **options):
        kind = AsyncChat if self.is_async else Chat
        self.chat = kind(host, model=model, tools=tools, on_notice=self.notices.append, **options)
        return self.chat

    def wait(self, value):
        return self.runner.run(done(value))

    def step(self, request=None):
        self.wait(self._step(request or self.wait(self.chat.request(stream=self.streams))))

    def turn(self, *messages):
        self.shown = ""
        self.wait(self.chat.add(*messages))
        while self.chat.needs_step:
            self.step()
            for asked in self.chat.calls:
                self.read.append(json.loads(asked.arguments)["path"])
                self.wait(self.chat.add_result(asked, self.contents(self.read[-1])))
        return self.shown

    async def _step(self, request):
        response = await done(self.client.chat.completions.create(**request))
        if not self.streams:
            self.shown += (await done(self.chat.complete(response)))["content"] or ""
        elif self.is_async:
            async for delta in self.chat.stream(response):
                self.shown += delta.text * (delta.kind == "text")
        else:
            for delta in self.chat.stream(response):
                self.shown += delta.text * (delta.kind == "text")


@pytest.fixture
def loop(request, provider, contents):
    loop = Loop(getattr(request, "param", "stream"), provider, contents)
    yield loop
    loop.wait(loop.client.close())
    loop.runner.close()
