"""The frontends that make no request. Their drivers talk to the provider themselves."""

import io
import json
from contextlib import contextmanager

from openai.types.chat.chat_completion import Choice

from dsh_core import BlockEnd, Host, Message
from dsh_core.formats.dsh_chunks import decode_chunk, encode_chunk
from dsh_core.formats.openai_messages import message_to_openai
from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.frontends.replay.recordings import open_recording
from dsh_core.frontends.replay.run import replay
from dsh_core.frontends.stream_filter import filter_stream

from .gateway import OpenAIClient
from .sdk import openai_client

FINISH_REASONS = {"stop": "stop", "tool-calls": "tool_calls", "max-tokens": "length"}


class Filtered(OpenAIClient):
    """Pipes each reply through `stream`, after a line that describes the request."""

    def __init__(self, setup, sdk, host):
        super().__init__(setup, sdk, streamed=False)
        self.host = host

    def choice(self, request):
        completion = self.sdk.chat.completions.create(**request).to_dict()
        chunks = OpenAIDecoder().feed_whole(completion)
        lines = [json.dumps({"type": "request", **request}).encode(), *map(encode_chunk, chunks)]
        output = io.BytesIO()
        filter_stream(self.host, io.BufferedReader(io.BytesIO(b"\n".join(lines))), output)
        *chunks, finish = map(decode_chunk, output.getvalue().splitlines())
        blocks = tuple(chunk.block for chunk in chunks if isinstance(chunk, BlockEnd))
        message = message_to_openai(Message(blocks, role="assistant"))
        return Choice(index=0, finish_reason=FINISH_REASONS[finish.kind], message=message)


class Recorded(OpenAIClient):
    """Runs without plugins, and replays its whole transcript after each turn."""

    def __init__(self, setup, sdk, host):
        super().__init__(setup, sdk, streamed=False)
        self.host = host
        self.transcript = [{"role": "system", "content": setup.system_prompt}]
        self.compactions = []

    def ask(self, prompt):
        known = len(self.messages)
        answer = super().ask(prompt)
        self.transcript += self.messages[known:]
        document = {
            "messages": self.transcript,
            "tools": self.setup.openai_tools,
            "compactions": self.compactions,
        }
        file = self.setup.home / "transcript.json"
        file.write_text(json.dumps(document), "utf-8")
        replay(self.host, open_recording(file))
        return answer

    def summarize(self, summary):
        super().summarize(summary)
        at = len(self.transcript)
        self.compactions.append({"at": at, "kept_from": at - 3, "summary": summary})


@contextmanager
def stream_filter(setup):
    with Host(setup.plugins, home=setup.home) as host, openai_client(setup.provider.url) as sdk:
        yield Filtered(setup, sdk, host)


@contextmanager
def transcript_player(setup):
    with Host(setup.plugins, home=setup.home) as host, openai_client(setup.provider.url) as sdk:
        yield Recorded(setup, sdk, host)
