"""A gateway before a scripted provider that seals its reasoning, and a client of it."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest
from openai.types.responses import Response

from dsh_core import Host
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing.provider import ScriptedProvider

from .reading import checked_response, events_in
from .scripts import PATCH, READ


class Rig:
    """Without `plugins`, the gateway has the installed ones."""

    def __init__(self, provider, stream):
        self.provider = provider
        self.stack = ExitStack()
        self.items = []
        self.options = {}
        self.fields = {"model": "gpt-5.5", "tools": [READ, PATCH], "store": False, "stream": stream}
        self.headers = {"authorization": "Bearer k"}

    def start(self, plugins=None, **settings):
        self.stack.close()
        host = self.stack.enter_context(Host(plugins, settings=settings))
        self.url = self.stack.enter_context(
            in_background(Gateway(host, Options(self.provider.url, **self.options)))
        )
        return self

    @property
    def sent(self):
        """The input of the provider's last request."""
        return self.provider.requests[-1].body["input"]

    def post(self, body, path="", url=None):
        address = (url or self.url).removeprefix("http://")
        with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
            data = body if isinstance(body, bytes) else json.dumps(body)
            connection.request("POST", f"/v1/responses{path}", data, self.headers)
            response = connection.getresponse()
            self.status = response.status
            self.session = response.headers["x-dsh-plugins-session"]
            return response.read()

    def raw(self, *replies, **fields):
        self.provider.add(*replies)
        return self.post(self.fields | {"input": self.items} | fields)

    def ask(self, *replies, **fields):
        """The response, whose output joins the history."""
        raw = self.raw(*replies, **fields)
        assert self.status == 200, raw
        streams = self.fields["stream"]
        self.response = checked_response(events_in(raw)) if streams else json.loads(raw)
        self.text = Response.model_validate(self.response).output_text
        self.output = self.response["output"]
        self.kinds = [item["type"] for item in self.output]
        self.items += self.output
        return self.response

    def say(self, text, /, *replies, **fields):
        self.items.append({"role": "user", "content": text})
        return self.ask(*replies, **fields)

    def results(self, text):
        return [
            {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": text}
            for item in self.output
            if item["type"] in ("function_call", "custom_tool_call")
        ]

    def answer(self, text, *replies):
        self.items += self.results(text)
        return self.ask(*replies)


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def stream(request):
    return request.param


@pytest.fixture
def rig(stream, dsh_home):
    with ScriptedProvider(signs_thinking=True, call_ids="random") as provider:
        rig = Rig(provider, stream)
        with rig.stack:
            yield rig
