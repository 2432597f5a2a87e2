"""The gateway in each protocol, with every installed plugin active.

`dsh-plugins serve` runs as a child before a scripted provider, and the figures are the child's CPU
time and memory, read from /proc (so Linux only).

- Chunks: CPU for each delta of a long reply, sent in one burst and paced at 1 ms. With
  DSH_BENCH_LITELLM set to LiteLLM's program, the paced load goes through both in turn, and
  the ratio is the median of the pairs. The text has `<` and backticks, which stages must look into.
- Steps: CPU for one more tool step of a running session, at 500 and at 5,000 messages. A client
  resends its whole history, so the cost may follow the history's size but not outgrow it.
- Sessions: memory after 300, 3,000 and 4,500 finished sessions. It climbs for the first few
  thousand, so the last two figures are the ones to compare.

With transcripts as arguments (`python benchmarks/bench_gateway.py RUN.json`), it times those alone:

- A real run: a new gateway gets each step's history, without compactions, and the provider streams
  the recorded reply, a delta for each block. Its CPU, once it listens, is set against `json.loads`
  and `json.dumps` of the same bodies. Only the chat form has thinking, for want of signatures.
- The home after that run, once the gateway has ended, against the size of the last request.
- First sight: the CPU for the run's whole history as a new conversation, the median of five. The
  history is repeated or cut to make about 1 MB.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import cycle, pairwise, product
from pathlib import Path
from statistics import median
from typing import Any

from dsh_core import Message, Reasoning, ToolCall, replace
from dsh_core.formats.openai_messages import message_from_openai, message_to_openai
from dsh_core.testing.provider import Answer, ScriptedProvider

PATHS = {
    "openai": "/v1/chat/completions",
    "anthropic": "/v1/messages",
    "responses": "/v1/responses",
}
SETTINGS = {"reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False}}
PROSE = "The cache in `store.py` is stale when a < b, so 我们 read it again.\n"
KEY = "sk-benchmark"


class Server:
    def __init__(self, pid: int, port: int) -> None:
        self.pid, self.port = pid, port

    def cpu(self) -> float:
        """The clock that clock_getcpuclockid gives for the process."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def ask(self, protocol: str, messages: list[Any]) -> float:
        return self.post(protocol, request_body(protocol, messages, ["read"]))

    def post(self, protocol: str, body: bytes, key: str = KEY) -> float:
        """The CPU seconds of one streamed request."""
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        before = self.cpu()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", PATHS[protocol], body, headers)
            response = connection.getresponse()
            if b'"error":{' in (data := response.read()) or response.status != 200:
                raise RuntimeError(data[-300:])
        return self.cpu() - before


def request_body(protocol: str, messages: list[Any], names: list[str]) -> bytes:
    tools: list[Any] = [{"name": name, "input_schema": {"type": "object"}} for name in names]
    if protocol == "openai":
        tools = [{"type": "function", "function": {"name": n, "parameters": {}}} for n in names]
    history = {"messages": messages}
    if protocol == "responses":
        tools = [{"type": "function", "name": name, "parameters": {}} for name in names]
        history = {"input": messages}
    return json.dumps({"model": "m", "stream": True, "tools": tools, **history}).encode()


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet) as child:
        try:
            while child.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield Server(child.pid, port)
        finally:
            child.terminate()


def litellm(program: str, provider: ScriptedProvider, home: Path) -> Any:
    target = {"model": "openai/m", "api_base": f"{provider.url}/v1", "api_key": "none"}
    config = home / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": "m", "litellm_params": target}]}))
    tables = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS")
    env = {f"LITELLM_LOCAL_{table}": "True" for table in (*tables, "POLICY_TEMPLATES")}
    env |= {"HOME": str(home), "LITELLM_MODE": "PRODUCTION", "LITELLM_MASTER_KEY": KEY}
    return running([program, "--config", str(config), "--telemetry", "False"], env)


def per_chunk(
    server: Server,
    provider: ScriptedProvider,
    protocol: str,
    count: int,
    delay: float,
    runs: int = 3,
) -> float:
    text = "".join(f"{number}. {PROSE}" for number in range(count // 10))[: count * 4]
    provider.add(*[Answer([text], delay=delay)] * runs)
    prompts = [[{"role": "user", "content": f"Write {time.time()} {n}."}] for n in range(runs)]
    return median(server.ask(protocol, prompt) for prompt in prompts) / count * 1e6


def tool_step(protocol: str, number: int) -> list[Any]:
    id_, result = f"call{number}", f"{number} {PROSE * 10}"
    if protocol == "anthropic":
        use = {"type": "tool_use", "id": id_, "name": "read", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": id_, "content": result}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    if protocol == "responses":
        item = {"type": "function_call", "call_id": id_, "name": "read", "arguments": "{}"}
        return [item, {"type": "function_call_output", "call_id": id_, "output": result}]
    call = {"id": id_, "type": "function", "function": {"name": "read", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": id_, "content": result}
    return [{"role": "assistant", "tool_calls": [call]}, answer]


def per_step(server: Server, provider: ScriptedProvider, protocol: str, size: int) -> float:
    messages, costs = [{"role": "user", "content": f"Read {size} files."}], []
    for number in range(size // 2 + 10):
        if number >= size // 2:
            provider.add(ToolCall(f"call{number}", "read", "{}"))
            costs.append(server.ask(protocol, messages))
            provider.requests.clear()
        messages += tool_step(protocol, number)
    return median(costs) * 1e3


def finish_sessions(server: Server, provider: ScriptedProvider, numbers: range) -> float:
    for number in numbers:
        provider.requests.clear()
        provider.add("Done.")
        server.ask("openai", [{"role": "user", "content": f"{number} {PROSE * 100}"}])
    return server.megabytes()


def compare(gateway: Server, provider: ScriptedProvider, home: Path) -> None:
    if not (program := os.environ.get("DSH_BENCH_LITELLM")):
        print("LiteLLM: skipped (set DSH_BENCH_LITELLM)")
        return
    with litellm(program, provider, home) as peer:
        pairs = [
            [per_chunk(server, provider, "openai", 1000, 0.001, 1) for server in (gateway, peer)]
            for _ in range(7)
        ]
    ours, theirs = map(median, zip(*pairs, strict=True))
    ratio = median(theirs / ours for ours, theirs in pairs)
    print(f"paced chunk: {ours:.0f} µs, LiteLLM {theirs:.0f}: {ratio:.1f}x (target: 7x)")


def serving(provider: ScriptedProvider, home: str) -> AbstractContextManager[Server]:
    Path(home, "settings.yaml").write_text(json.dumps(SETTINGS))
    command = [sys.executable, "-m", "dsh_core", "serve", "--upstream", provider.url]
    return running(command, os.environ | {"DSH_PLUGINS_HOME": home})


def recorded(path: str, protocol: str) -> list[Message]:
    messages = map(message_from_openai, json.loads(Path(path).read_bytes())["messages"])
    left_out = () if protocol == "openai" else (Reasoning,)
    kept = (
        replace(m, extra=None, content=tuple(b for b in m.content if not isinstance(b, left_out)))
        for m in messages
    )
    return [message for message in kept if message.role != "assistant" or message.size]


def as_items(message: Message) -> list[Any]:
    if message.role == "tool":
        answer = {"call_id": message.tool_call_id, "output": message.text}
        return [{"type": "function_call_output", **answer}]
    items: list[Any] = [{"role": message.role, "content": message.text}] if message.text else []
    for call in message.tool_calls:
        named = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        items.append({"type": "function_call", **named})
    return items


def written(message: Message, protocol: str) -> list[Any]:
    if protocol == "openai":
        return [message_to_openai(message)]
    if protocol == "responses":
        return as_items(message)
    blocks: list[Any] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if message.role == "tool":
        blocks = [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]
    for call in message.tool_calls:
        arguments = json.loads(call.arguments)
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return [{"role": "assistant" if message.role == "assistant" else "user", "content": blocks}]


def as_sent(messages: list[Message], protocol: str) -> tuple[list[Any], dict[int, Message]]:
    """The whole history, and by its position there each reply that was asked for."""
    history: list[Any] = []
    replies = {}
    for before, message in zip([None, *messages], messages, strict=False):
        raws = written(message, protocol)
        if protocol == "anthropic" and history and history[-1]["role"] == raws[0]["role"]:
            history[-1]["content"] += raws[0]["content"]
            continue
        if message.role == "assistant" and before and before.role != "assistant":
            replies[len(history)] = message
        history += raws
    return history, replies


def about_a_megabyte(history: list[Any], starts: list[int]) -> list[Any]:
    """Whole steps. `starts` are the positions of the replies."""
    messages = history[: starts[0]]
    size = 0
    for start, stop in cycle(pairwise(starts)):
        if size > 1_000_000:
            break
        messages += history[start:stop]
        size += len(json.dumps(history[start:stop]))
    return messages


def real_run(path: str, protocol: str) -> None:
    messages = recorded(path, protocol)
    history, steps = as_sent(messages, protocol)
    tools = sorted({call.name for message in messages for call in message.tool_calls})
    name = f"{Path(path).stem}, {protocol}"
    ours = plain = 0.0
    with tempfile.TemporaryDirectory() as home, ScriptedProvider() as provider:
        with serving(provider, home) as gateway:
            for at, reply in steps.items():
                body = request_body(protocol, history[:at], tools)
                provider.requests.clear()
                provider.script = lambda _, reply=reply: Answer(reply.content, cut=1 << 30)
                ours += gateway.post(protocol, body)
                start = time.thread_time()
                json.dumps(json.loads(body))
                plain += time.thread_time() - start
        stored = sum(file.stat().st_size for file in Path(home).rglob("*") if file.is_file())
        print(
            f"{name}: {ours / len(steps) * 1e3:.1f} ms for each of {len(steps)} steps, "
            f"{ours / plain:.1f}x loads and dumps (target: 1.5x); "
            f"the home is {stored / len(body):.2f}x the last request (target: 1x)"
        )
    body = request_body(protocol, about_a_megabyte(history, list(steps)), tools)
    print(f"{name}: first sight of 1 MB {first_sight(protocol, body):.0f} ms (target: 50)")


def first_sight(protocol: str, body: bytes) -> float:
    """In a new home, where the history's call ids lead to no session."""
    with (
        tempfile.TemporaryDirectory() as home,
        ScriptedProvider() as provider,
        serving(provider, home) as gateway,
    ):
        provider.script = lambda _: "Done."
        return median(gateway.post(protocol, body, key) for key in "abcde") * 1e3


def main() -> None:
    if sys.platform != "linux":
        print("gateway: skipped (it reads /proc)")
        return
    if transcripts := sys.argv[1:]:
        for path, protocol in product(transcripts, PATHS):
            real_run(path, protocol)
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedProvider() as provider,
        serving(provider, folder) as gateway,
    ):
        sizes = [
            f"{finish_sessions(gateway, provider, range(done, count)):.0f} MB after {count:,}"
            for done, count in pairwise((0, 300, 3000, 4500))
        ]
        print(f"memory: {', '.join(sizes)} sessions (target: it levels off)")
        for protocol in PATHS:
            burst = per_chunk(gateway, provider, protocol, 10_000, 0)
            paced = per_chunk(gateway, provider, protocol, 1000, 0.001)
            print(f"{protocol} chunk: {burst:.0f} µs in a burst, {paced:.0f} paced")
            short, long = (per_step(gateway, provider, protocol, n) for n in (500, 5000))
            print(
                f"{protocol} step: {short:.1f} ms at 500 messages, {long:.1f} at 5,000: "
                f"{long / short:.1f}x (target: about 10x at most)"
            )
        compare(gateway, provider, Path(folder))


if __name__ == "__main__":
    main()
