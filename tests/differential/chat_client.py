"""A hand-written loop on `Chat`, with the official OpenAI client."""

import json

import httpx2
import openai

from dsh_core import Chat
from dsh_core.frontends.chat import UnfinishedReplyError

from .client import Client
from .model import SUMMARY_DEMAND
from .protocols import PROTOCOLS
from .resending_client import ATTEMPTS
from .task import OPENING, TaskFailedError

OUTAGES = (
    openai.InternalServerError,
    openai.APIConnectionError,
    httpx2.TransportError,
    UnfinishedReplyError,
)


class ChatClient(Client):
    habits = ("strict_tools", "at_tool_cap")
    events = ("outage", "late_outage", "compact", "subagent", "new_tool", "restart")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        url = f"{self.world.provider.url}/v1"
        self.openai = openai.OpenAI(base_url=url, api_key=self.key, max_retries=0)
        self.tools = [self._tool("read")]
        self.host = self.world.host
        self.chat = self._open(None)
        self.chat.add({"role": "system", "content": self.system}, OPENING)

    def close(self):
        self.openai.close()

    def advance(self):
        self._resume_after_restart()
        self._step()
        input_tokens = self.world.provider.requests[-1].input_tokens
        for call in self.chat.calls:
            self.chat.add_result(call, self.task.read(**json.loads(call.arguments)))
        if not self.chat.needs_step:
            words = self.task.answer(str(self.chat.reply.get("content")))
            if words:
                self.chat.add(words)
        if self.is_full(input_tokens) and not self.task.finished:
            self.on_compact()

    def on_new_tool(self):
        self.tools = [self._tool("read"), self._tool(f"write_{self.task.position}")]
        self.chat.tools = self.tools

    def on_compact(self):
        self._resume_after_restart()
        messages = self.chat.messages
        replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        if len(replies) <= self.plan.kept:
            return
        keep = len(messages) - replies[-self.plan.kept] if self.plan.kept else 0
        summary = self.task.summary(self.task.position)
        if self.plan.summary_form in ("with_tools", "without_tools"):
            summary = self._attempt(self._summarize)
        self.chat.compact(summary, keep=keep)
        self.task.must_see = []

    def _summarize(self):
        completion = self.openai.chat.completions.create(
            **self.chat.summary_request(SUMMARY_DEMAND)
        )
        return completion.choices[0].message.content

    def _step(self):
        def send():
            response = self.openai.chat.completions.create(
                **self.chat.request(stream=self.plan.stream)
            )
            if self.plan.stream:
                list(self.chat.stream(response))
            else:
                self.chat.complete(response)

        self._attempt(send)

    def _attempt(self, send):
        outages = 0
        while outages < ATTEMPTS:
            try:
                return send()
            except OUTAGES:
                outages += 1
            except openai.BadRequestError as error:
                if not self.chat.retry(error):
                    raise TaskFailedError(str(error)) from error
        raise TaskFailedError(f"{ATTEMPTS} attempts failed")

    def _resume_after_restart(self):
        if self.host is not self.world.host:
            self.host = self.world.host
            self.chat = self._open(self.chat.id)

    def _open(self, session):
        route = {"provider": self.plan.route, "model": self.route.model}
        return Chat(self.host, tools=self.tools, id=session, **route)

    def _tool(self, name):
        strict = {"strict": True} if "strict_tools" in self.plan.habits else {}
        return PROTOCOLS["openai"].tool(name, **strict)
