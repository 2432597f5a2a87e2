"""The gateway in both protocols, with every installed plugin active.

`dsh-plugins serve` runs as a child before a scripted provider, and the figures are the child's CPU
time and memory, read from /proc (so Linux only).

- Chunks: CPU for each delta of a long reply, sent in one burst and paced at 1 ms. With
  DSH_BENCH_LITELLM set to LiteLLM's program, the paced load goes through both in turn, and
  the ratio is the median of the pairs. The text has `<` and backticks, which stages must look into.
- Steps: CPU for one more tool step of a running session, at 500 and at 5,000 messages. A client
  resends its whole history, so the cost may follow the history's size but not outgrow it.
- Sessions: memory after 300, 3,000 and 4,500 finished sessions. It climbs for the first few
  thousand, so the last two figures are the ones to compare.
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
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from dsh_core import ToolCall
from dsh_core.testing.provider import Answer, ScriptedProvider

PATHS = {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}
TOOLS = {
    "openai": [{"type": "function", "function": {"name": "read", "parameters": {}}}],
    "anthropic": [{"name": "read", "input_schema": {"type": "object"}}],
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
        """The CPU seconds of one streamed request."""
        body = {"model": "m", "stream": True, "tools": TOOLS[protocol], "messages": messages}
        headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
        before = self.cpu()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", PATHS[protocol], json.dumps(body), headers)
            response = connection.getresponse()
            if b'"error"' in (data := response.read()) or response.status != 200:
                raise RuntimeError(data[-300:])
        return self.cpu() - before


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
            child.kill()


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
    print(f"paced chunk: {ours:.0f} µs, LiteLLM {theirs:.0f}: {ratio:.1f}x (target: 5x)")


def main() -> None:
    if sys.platform != "linux":
        print("gateway: skipped (it reads /proc)")
        return
    with tempfile.TemporaryDirectory() as folder, ScriptedProvider() as provider:
        Path(folder, "settings.yaml").write_text(json.dumps(SETTINGS))
        command = [sys.executable, "-m", "dsh_core", "serve", "--upstream", provider.url]
        with running(command, os.environ | {"DSH_PLUGINS_HOME": folder}) as gateway:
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
