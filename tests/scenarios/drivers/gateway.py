"""Plain agents on the providers' own clients. They know nothing of the gateway but its URL."""

from contextlib import contextmanager

from openai.lib.streaming.chat import ChatCompletionStreamState

from dsh_core import Host
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background

from .sdk import STREAMED, anthropic_client, openai_client


class PlainClient:
    """It keeps its own history, and runs calls only if the reply's finish asks for that."""

    def __init__(self, setup, sdk, streamed):
        self.setup = setup
        self.sdk = sdk
        self.streamed = streamed
        self.messages = []

    def ask(self, prompt):
        self.messages.append({"role": "user", "content": prompt})
        texts = []
        goes_on = True
        while goes_on:
            note = self.setup.note()
            notes = [{"role": "user", "content": note}] if note else []
            text, goes_on = self.step([*self.messages, *notes])
            texts.append(text)
        return "".join(texts)

    def summarize(self, summary):
        self.messages[:-3] = [{"role": "user", "content": summary}]

    def drop(self, start, stop):
        del self.messages[start:stop]

    def reword(self, position, text):
        message = self.messages[position]
        is_result = isinstance(message["content"], list)
        (message["content"][0] if is_result else message)["content"] = text


class OpenAIClient(PlainClient):
    connect = staticmethod(openai_client)

    def step(self, messages):
        setup = self.setup
        system = {"role": "system", "content": setup.system_prompt}
        request = {"model": setup.model, "messages": [system, *messages]}
        choice = self.choice(request | ({"tools": setup.openai_tools} if setup.tools else {}))
        text = choice.message.content or ""
        calls = choice.message.tool_calls if choice.finish_reason == "tool_calls" else []
        self.messages.append({"role": "assistant", "content": text})
        for call in calls:
            function = {"name": call.function.name, "arguments": call.function.arguments}
            listed = self.messages[-1].setdefault("tool_calls", [])
            listed.append({"id": call.id, "type": "function", "function": function})
        for call in calls:
            result = setup.run_tool(call.function.name, call.function.arguments)
            self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return text, bool(calls)

    def choice(self, request):
        if not self.streamed:
            return self.sdk.chat.completions.create(**request).choices[0]
        state = ChatCompletionStreamState()
        for chunk in self.sdk.chat.completions.create(**request, **STREAMED):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot.choices[0]


class AnthropicClient(PlainClient):
    connect = staticmethod(anthropic_client)

    def step(self, messages):
        setup = self.setup
        reply = self.reply(messages)
        runs_calls = reply.stop_reason == "tool_use"
        blocks = [block for block in reply.content if runs_calls or block.type != "tool_use"]
        self.messages.append({"role": "assistant", "content": blocks})
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": setup.run_tool(block.name, block.input),
            }
            for block in blocks
            if block.type == "tool_use"
        ]
        if results:
            self.messages.append({"role": "user", "content": results})
        return "".join(block.text for block in blocks if block.type == "text"), bool(results)

    def reply(self, messages):
        setup = self.setup
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in setup.tools
        ]
        request = {"model": setup.model, "max_tokens": 999, "system": setup.system_prompt}
        request |= {"tools": tools} if tools else {}
        if not self.streamed:
            return self.sdk.messages.create(messages=messages, **request)
        with self.sdk.messages.stream(messages=messages, **request) as stream:
            return stream.get_final_message()


class ResponsesClient(PlainClient):
    connect = staticmethod(openai_client)

    def step(self, messages):
        """A reply is one entry of `messages`: the list of its items."""
        setup = self.setup
        response = self.response(messages)
        runs_calls = response.status == "completed"
        items = [item for item in response.output if runs_calls or item.type != "function_call"]
        self.messages.append(items)
        calls = [item for item in items if item.type == "function_call"]
        for call in calls:
            result = setup.run_tool(call.name, call.arguments)
            output = {"type": "function_call_output", "call_id": call.call_id, "output": result}
            self.messages.append(output)
        return response.output_text, bool(calls)

    def reword(self, position, text):
        message = self.messages[position]
        message["output" if "output" in message else "content"] = text

    def response(self, messages):
        setup = self.setup
        items = [item for entry in messages for item in (entry if type(entry) is list else [entry])]
        request = {"model": setup.model, "instructions": setup.system_prompt, "input": items}
        if setup.tools:
            request["tools"] = [{"type": "function", **t["function"]} for t in setup.openai_tools]
        if not self.streamed:
            return self.sdk.responses.create(**request)
        with self.sdk.responses.stream(**request) as stream:
            *_, last = stream
        return last.response


@contextmanager
def through_gateway(client_type, setup, streamed):
    with (
        Host(setup.plugins, home=setup.home) as host,
        in_background(Gateway(host, Options(setup.provider.url))) as url,
        client_type.connect(url) as sdk,
    ):
        yield client_type(setup, sdk, streamed)
