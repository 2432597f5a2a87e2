"""The loops that the manual shows for `Chat` and `AsyncChat`."""

import asyncio
from contextlib import contextmanager
from types import SimpleNamespace

from openai import APIStatusError

from dsh_core import AsyncChat, Chat, Host

from .sdk import STREAMED, async_openai_client, openai_client


@contextmanager
def chat(setup, streamed):
    def ask(prompt):
        told.clear()
        chat.add(prompt)
        while chat.needs_step:
            try:
                response = client.chat.completions.create(**chat.request(**options))
            except APIStatusError as error:
                if chat.retry(error):
                    continue
                raise
            if streamed:
                told.extend(delta.text for delta in chat.stream(response) if delta.kind == "text")
            else:
                told.append(chat.complete(response)["content"] or "")
            for call in chat.calls:
                chat.add_result(call, setup.run_tool(call.name, call.arguments))
        return "".join(told)

    told = []
    options = STREAMED if streamed else {}
    with (
        openai_client(setup.provider.url) as client,
        Host(setup.plugins, home=setup.home) as host,
        Chat(host, model=setup.model, tools=setup.openai_tools, on_notice=told.append) as chat,
    ):
        chat.add({"role": "system", "content": setup.system_prompt})
        yield SimpleNamespace(ask=ask, summarize=lambda summary: chat.compact(summary, keep=3))


@contextmanager
def async_chat(setup):
    async def ask(prompt):
        told.clear()
        await chat.add(prompt)
        while chat.needs_step:
            try:
                response = await client.chat.completions.create(**await chat.request(**STREAMED))
            except APIStatusError as error:
                if await chat.retry(error):
                    continue
                raise
            async for delta in chat.stream(response):
                if delta.kind == "text":
                    told.append(delta.text)
            for call in chat.calls:
                await chat.add_result(call, setup.run_tool(call.name, call.arguments))
        return "".join(told)

    told = []
    client = async_openai_client(setup.provider.url)
    with asyncio.Runner() as runner, Host(setup.plugins, home=setup.home) as host:
        chat = AsyncChat(host, model=setup.model, tools=setup.openai_tools, on_notice=told.append)
        runner.run(chat.add({"role": "system", "content": setup.system_prompt}))
        yield SimpleNamespace(
            ask=lambda prompt: runner.run(ask(prompt)),
            summarize=lambda summary: runner.run(chat.compact(summary, keep=3)),
        )
        runner.run(client.close())
