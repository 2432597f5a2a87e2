"""A LangChain agent that carries its messages from run to run, and trims them in a middleware."""

import json

from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_anthropic import ChatAnthropic
from langchain_core.exceptions import ModelError
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
    messages_from_dict,
    messages_to_dict,
)
from langchain_openai import ChatOpenAI
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langsmith import tracing_context

from dsh_core.frontends.langchain import DshPlugins

from .client import PRUNE_EVERY, PRUNED, SLIDE_AT, SLIDE_BY, SUMMARY_START, TurnClient
from .task import OPENING, TaskFailedError


class LangChainClient(TurnClient):
    habits = ("slides", "prunes", "at_tool_cap")
    events = ("regenerate", "edit", "compact", "subagent", "new_day", "restart", "lose_store")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        url = self.world.provider.url
        options = {"model": self.route.model, "api_key": self.key, "max_retries": 0}
        if self.route.protocol == "openai":
            self.model = ChatOpenAI(base_url=f"{url}/v1", stream_usage=True, **options)
        else:
            self.model = ChatAnthropic(base_url=url, max_tokens=4000, **options)
        self.history = []
        self.prompt = OPENING
        self.pruned_at = 0

    def advance(self):
        messages = self._run()
        # Going through JSON is how an application keeps a history.
        self.history = messages_from_dict(json.loads(json.dumps(messages_to_dict(messages))))
        self.prompt = self.task.answer(messages[-1].text)
        if self.is_full(self.world.answered_since(0)[-1].input_tokens):
            self.on_compact()

    def on_edit(self):
        first = HumanMessage(self.history[0].text + " Mind the cents.")
        self.history = self._changed([first, *self.history[1:]])

    def on_new_day(self):
        self.day += 1
        self.history = self._changed(self.history)

    def on_compact(self):
        summary = HumanMessage(SUMMARY_START + self.task.summary(self.task.position))
        replies = self._replies(self.history)
        start = replies[-min(self.plan.kept + 1, len(replies))]
        self.history = self._changed([summary, *self.history[start:]])

    def _run(self):
        def read(file_path: str) -> str:
            """Read a file."""
            return self.task.read(file_path)

        middleware = [before_model(self._trim, name="Trim")]
        if self.world.host:
            middleware.append(DshPlugins(self.world.host))
        agent = create_agent(self.model, [read], system_prompt=self.system, middleware=middleware)
        given = {"messages": [*self.history, HumanMessage(self.prompt)]}
        modes = ["values", "messages"] if self.plan.stream else ["values"]
        try:
            with tracing_context(enabled=False):
                events = list(agent.stream(given, {"max_concurrency": 1}, stream_mode=modes))
        except ModelError as error:
            raise TaskFailedError(str(error)) from error
        return [event for mode, event in events if mode == "values"][-1]["messages"]

    def _trim(self, state, runtime):
        messages = state["messages"]
        replies = self._replies(messages)
        if "slides" in self.plan.habits and len(replies) > SLIDE_AT:
            messages = self._changed([messages[0], *messages[replies[SLIDE_BY] :]])
        if "prunes" in self.plan.habits and self.task.position >= self.pruned_at + PRUNE_EVERY:
            self.pruned_at = self.task.position
            messages = self._changed([*map(_pruned, messages[:-8]), *messages[-8:]])
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]}

    def _replies(self, messages):
        return [at for at, message in enumerate(messages) if isinstance(message, AIMessage)]

    def _changed(self, messages):
        return (
            list(map(_without_thinking, messages)) if self.route.has("binds_history") else messages
        )


def _without_thinking(message):
    if isinstance(message.content, str):
        return message
    content = [part for part in message.content if part["type"] != "thinking"]
    return message.model_copy(update={"content": content})


def _pruned(message):
    is_result = isinstance(message, ToolMessage)
    return message.model_copy(update={"content": PRUNED}) if is_result else message
