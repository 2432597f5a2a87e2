"""What the plugins cost in a Python loop, pydantic-ai and LangChain, with all of them active.

Streams: a generated answer of prose and code, four characters a delta. The real `openai` client
reads it from a scripted provider on 127.0.0.1, with and without the plugins. Only the reading
thread's CPU time counts, so the provider's is left out. Each figure is the best of five
alternating rounds.

Steps: the median CPU time of a whole tool step (request, reply, result and storage) in sessions of
10 to 5,000 messages. For pydantic-ai and LangChain, the time of the same step without the plugins
is taken off, with the best of three rounds for each.
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langsmith import tracing_context
from openai import OpenAI
from pydantic_ai import Agent, UsageLimits
from pydantic_ai import messages as parts
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from dsh_core import Chat, Host, Json
from dsh_core.frontends import langchain
from dsh_core.frontends.pydantic_ai import DshPlugins
from dsh_core.testing.provider import ScriptedProvider

SETTINGS = {"reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False}}
TOOLS = [{"type": "function", "function": {"name": "read"}}]
WORDS = ["the", "cache", "is", "read", "before", "`parse()`", "a < b", "returns", "and", "done.\n"]
STEPS = 30


def prose(characters: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=characters // 4))[:characters]


def best(*works: Callable[[], object]) -> list[float]:
    def once(work: Callable[[], object]) -> float:
        start = time.thread_time()
        work()
        return time.thread_time() - start

    rounds = [[once(work) for work in works] for _ in range(5)]
    return [min(times) for times in zip(*rounds, strict=True)]


def chunks(text: str) -> list[Json]:
    pieces = [text[at : at + 4] for at in range(0, len(text), 4)]
    choices: list[Json] = [{"delta": {"content": piece}} for piece in pieces]
    return [{"choices": [choice]} for choice in [*choices, {"finish_reason": "stop"}]]


def through_chat(host: Host, respond: Callable[..., Iterable[Any]]) -> None:
    chat = Chat(host, model="m", tools=TOOLS, stored=False)
    chat.add("Go.")
    for _ in chat.stream(respond(**chat.request(stream=True))):
        pass


def bench_chat_streams(host: Host) -> None:
    for name, start in (("clean answer", ""), ("answer after an unclosed tag", "<summary>")):
        costs = []
        for deltas in (5_000, 50_000):
            made = chunks(start + prose(deltas * 4))
            costs.append(best(lambda made=made: through_chat(host, lambda **_: made))[0] / deltas)
        print(
            f"Chat.stream, {name}: {1 / costs[1]:,.0f} deltas/s; a delta costs "
            f"{costs[1] / costs[0]:.2f}x as much at ten times the length"
        )


def bench_clients(host: Host) -> None:
    answer = prose(12_000)
    with ScriptedProvider(lambda request: answer) as provider:
        url = provider.url + "/v1"
        create = OpenAI(base_url=url, api_key="k").chat.completions.create
        bare, ours = best(
            lambda: sum(1 for _ in create(model="m", messages=[], stream=True)),
            lambda: through_chat(host, create),
        )
        print(f"openai client with Chat: {ours / bare:.2f}x its CPU alone")

        async def stream(*capabilities: DshPlugins) -> None:
            model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="k"))
            async with Agent(model, capabilities=capabilities).run_stream("Go.") as result:
                await result.get_output()
            await model.client.close()

        plugins = DshPlugins(host)
        bare, ours = best(lambda: asyncio.run(stream()), lambda: asyncio.run(stream(plugins)))
        ratio = ours / bare
        print(f"pydantic-ai with DshPlugins: {ratio:.2f}x its CPU alone")


def chat_step(host: Host, size: int) -> float:
    chat = Chat(host, model="m", tools=TOOLS)
    chat.add("Go.")
    marks = []
    for step in range(size // 3):
        marks.append(time.process_time())
        chat.request()
        asked = {"id": f"c{step}", "function": {"name": "read", "arguments": "{}"}}
        message = {"content": "<summary>Next file.</summary>", "tool_calls": [asked]}
        chat.complete({"choices": [{"message": message}]})
        chat.add_result(chat.calls[0], prose(400, step))
    return median_gap(marks)


def agent_step(size: int, *capabilities: DshPlugins) -> float:
    history: list[parts.ModelMessage] = [parts.ModelRequest.user_text_prompt("Go.")]
    for step in range(size // 2):
        history.append(parts.ModelResponse([parts.ToolCallPart("read", {}, f"c{step}")]))
        history.append(parts.ModelRequest([parts.ToolReturnPart("read", f"{step}", f"c{step}")]))
    marks: list[float] = []

    async def model(messages: object, info: object) -> parts.ModelResponse:
        marks.append(time.process_time())
        reply = parts.ToolCallPart("read") if len(marks) < STEPS // 3 else parts.TextPart("Done.")
        return parts.ModelResponse([reply])

    async def read() -> str:
        return f"Part {len(marks)}."  # The same result each time would be taken for a loop.

    agent = Agent(FunctionModel(model), tools=[read], capabilities=capabilities)
    asyncio.run(agent.run(message_history=history, usage_limits=UsageLimits(request_limit=None)))
    return median_gap(marks)


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: object, **__: object) -> "ScriptedModel":
        return self


def langchain_step(size: int, *middleware: langchain.DshPlugins) -> float:
    def reply(step: int) -> AIMessage:
        return AIMessage("", tool_calls=[{"name": "read", "args": {}, "id": f"c{step}"}])

    history: list[BaseMessage] = [HumanMessage("Go.")]
    for step in range(size // 2):
        history += [reply(step), ToolMessage(f"{step}", tool_call_id=f"c{step}")]
    marks: list[float] = []

    def replies() -> Iterator[AIMessage]:
        while True:
            marks.append(time.process_time())
            yield reply(-len(marks)) if len(marks) < STEPS // 3 else AIMessage("Done.")

    def read() -> str:
        """Read the file."""
        return f"Part {len(marks)}."  # The same result each time would be taken for a loop.

    agent = create_agent(ScriptedModel(messages=replies()), [read], middleware=middleware)
    with tracing_context(enabled=False):
        agent.invoke({"messages": history})
    return median_gap(marks)


def median_gap(marks: list[float]) -> float:
    return statistics.median(after - before for before, after in pairwise(marks[-STEPS:]))


def bench_steps(host: Host) -> None:
    for size in (500, 5_000):
        cost = chat_step(host, size) * 1000
        print(f"Chat, a step at {size:,} messages: {cost:.1f} ms")
    for name, step, plugins in (
        ("pydantic-ai", agent_step, DshPlugins(host)),
        ("LangChain", langchain_step, langchain.DshPlugins(host)),
    ):
        for size in (10, 500, 5_000):
            rounds = [(step(size), step(size, plugins)) for _ in range(3)]
            bare, ours = map(min, zip(*rounds, strict=True))
            print(
                f"{name}, a step at {size:,} messages: {(ours - bare) * 1000:.1f} ms added, "
                f"{ours / bare:.2f}x its CPU alone"
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Host(home=home, settings=SETTINGS) as host:
        print("plugins:", ", ".join(plugin.name for plugin in host.plugins))
        bench_chat_streams(host)
        bench_clients(host)
        bench_steps(host)


if __name__ == "__main__":
    main()
