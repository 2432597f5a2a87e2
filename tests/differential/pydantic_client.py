"""A pydantic-ai agent that carries its history from run to run, and trims it in a processor."""

import asyncio
from dataclasses import replace

from pydantic_ai import Agent, Tool
from pydantic_ai import messages as parts
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from dsh_core.frontends.pydantic_ai import DshPlugins

from .client import PRUNE_EVERY, PRUNED, SLIDE_AT, SLIDE_BY, SUMMARY_START, TurnClient
from .plans import QUIRKS
from .task import OPENING, TaskFailedError


class PydanticClient(TurnClient):
    habits = ("slides", "prunes", "drops_reasoning", "strict_tools", "at_tool_cap")
    events = ("regenerate", "edit", "compact", "subagent", "new_day", "restart", "lose_store")
    # pydantic-ai ends the run with an error after either of these.
    quirks = tuple(quirk for quirk in QUIRKS if quirk not in ("cut_short", "only_thought"))

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.runner = asyncio.Runner()
        url = self.world.provider.url
        if self.route.protocol == "openai":
            provider = OpenAIProvider(base_url=f"{url}/v1", api_key=self.key)
            self.model = OpenAIChatModel(self.route.model, provider=provider)
        else:
            provider = AnthropicProvider(base_url=url, api_key=self.key)
            settings = {"max_tokens": 4000}
            self.model = AnthropicModel(self.route.model, provider=provider, settings=settings)
        self.history = []
        self.prompt = OPENING
        self.pruned_at = 0

    def close(self):
        self.runner.run(self.model.client.close())
        self.runner.close()

    def advance(self):
        result = self._run()
        # Going through JSON is how an application keeps a history.
        self.history = parts.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
        self.prompt = self.task.answer(result.output)
        if self.is_full(result.response.usage.input_tokens):
            self.on_compact()

    def on_edit(self):
        first = self.history[0]
        self.history[0] = replace(first, parts=[parts.UserPromptPart("Hi. Mind the cents.")])
        self.history = self._after_a_change(self.history)

    def on_new_day(self):
        self.day += 1
        self.history = self._after_a_change(self.history)

    def on_compact(self):
        summary = parts.UserPromptPart(SUMMARY_START + self.task.summary(self.task.position))
        kept = self.history[1:][-(2 * self.plan.kept + 1) :]
        self.history = self._after_a_change([parts.ModelRequest([summary]), *kept])

    def _run(self):
        async def consume(ctx, events):
            async for _ in events:
                pass

        def read(file_path: str) -> str:
            return self.task.read(file_path)

        capabilities = [ProcessHistory(self._trim)]
        if self.world.host:
            capabilities.append(DshPlugins(self.world.host))
        tool = Tool(read, sequential=True, strict="strict_tools" in self.plan.habits)
        agent = Agent(self.model, instructions=self.system, tools=[tool], capabilities=capabilities)
        handler = consume if self.plan.stream else None
        start = len(self.world.provider.requests)
        run = agent.run(self.prompt, message_history=self.history, event_stream_handler=handler)
        try:
            result = self.runner.run(run)
        except AgentRunError as error:
            raise TaskFailedError(str(error)) from error
        answered = self.world.answered_since(start)
        told = (result.response.usage.input_tokens, result.usage.output_tokens)
        true = (answered[-1].input_tokens, sum(request.output_tokens for request in answered))
        self.world.usage.append((told, true))
        return result

    def _trim(self, messages):
        habits = self.plan.habits
        if "drops_reasoning" in habits:
            messages = _without_thinking(messages)
        replies = [at for at, m in enumerate(messages) if isinstance(m, parts.ModelResponse)]
        if "slides" in habits and len(replies) > SLIDE_AT:
            messages = self._after_a_change([messages[0], *messages[replies[SLIDE_BY] :]])
        if "prunes" in habits and self.task.position >= self.pruned_at + PRUNE_EVERY:
            self.pruned_at = self.task.position
            messages = self._after_a_change([*map(_pruned, messages[:-8]), *messages[-8:]])
        return messages

    def _after_a_change(self, messages):
        return _without_thinking(messages) if self.route.has("binds_history") else messages


def _without_thinking(messages):
    return [
        replace(message, parts=[p for p in message.parts if not isinstance(p, parts.ThinkingPart)])
        for message in messages
    ]


def _pruned(message):
    return replace(
        message,
        parts=[
            replace(part, content=PRUNED) if isinstance(part, parts.ToolReturnPart) else part
            for part in message.parts
        ],
    )
