"""The cost of a stream, in process and through `dsh-plugins stream`.

Clean stream: 20,000 deltas of 4 characters, half reasoning and half text, of generated prose with
some Markdown and code. Each contender handles the whole reply, set-up and finish included. They
take turns, and the least CPU time of each is compared. The peer is the fastest of SGLang's DeepSeek
V4 and Qwen3 set-ups: its streaming reasoning parser, then its tool parser for the text.

Growth: CPU time per character at 1 MB (or 200 kB) over that at a tenth of the size.

Filter: CPU of the `stream` process, start-up included, over that of a process which only does
`json.loads` and `json.dumps` on the same 1,000,000 lines.

SGLang needs no GPU here, as its missing dependencies are stood in for:

    pip install --no-deps --target peer sglang==1.0.1
    SGLANG_PATH=peer python benchmarks/bench_stream.py
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

from dsh_core import Chunk, Reasoning, ReasoningDelta, TextDelta, ToolCall, ToolSchema
from dsh_core.formats.dsh_chunks import encode_chunk
from dsh_core.testing import ScriptedSession, reply_chunks
from dsh_thinking_guard import plugin

DELTAS = 20_000
GUARD = {"thinking-guard": plugin}
ALL_ACTIVE = {"reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False}}
PARAMETERS = {"type": "object", "properties": {"body": {"type": "string"}}}
WORDS = "the a parser reads each line of its input and then checks that every value is still valid"
EXTRAS = ["`rows[0]`", "**note**", "x < y", "[link](a.md)", '"quoted"', "\n\n- item", "List<int>"]
BARE_LOOP = "import json,sys\nfor l in sys.stdin: sys.stdout.write(json.dumps(json.loads(l))+'\\n')"


def prose(size: int, seed: int) -> str:
    rng, words = random.Random(seed), WORDS.split()
    sentences = (
        " ".join([*rng.choices(words, k=14), *rng.choices(EXTRAS, k=rng.randint(0, 1))]) + ". "
        for _ in range(size // 30)
    )
    return "".join(sentences)[:size]


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def through_host(chunks: list[Chunk], plugins: dict | None, calls: int = 0) -> Callable[[], None]:
    settings = None if plugins else ALL_ACTIVE
    scripted = ScriptedSession(plugins, settings=settings, tools=[ToolSchema("save", PARAMETERS)])
    scripted.user("Go on.")

    def run() -> None:
        pipeline = scripted.session.pipeline(scripted.request())
        for chunk in chunks:
            pipeline.feed(chunk)
        assert pipeline.reply and len(pipeline.reply.tool_calls) == calls

    return run


class AnyAttribute(type):
    def __getattr__(cls, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return MagicMock()


class Anything(MagicMock, metaclass=AnyAttribute):
    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> dict:
        return {"type": "any"}


class StandIn(ModuleType):
    """Any name is a class that accepts anything."""

    __path__ = ()

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return Anything if name[0].isupper() else MagicMock()


class StandInFinder:
    """Supplies what is not installed, when it is SGLang that asks."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith("<frozen"):
            frame = frame.f_back
        asked = frame.f_globals.get("__name__", "").startswith("sglang")
        return ModuleSpec(name, self) if asked else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def through_sglang(chunks: list[Chunk], folder: str) -> dict[str, Callable[[], None]]:
    # A bare package in place of `sglang/__init__.py`, which loads the whole server.
    sys.modules["sglang"] = package = ModuleType("sglang")
    package.__path__ = [str(Path(folder, "sglang"))]
    sys.modules["sglang.srt.utils"] = StandIn("sglang.srt.utils")
    sys.meta_path.append(finder := StandInFinder())
    from sglang.srt.entrypoints.openai.protocol import Tool
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    sys.meta_path.remove(finder)
    tools = [Tool(function={"name": "save", "parameters": PARAMETERS})]
    answer = [chunk.text for chunk in chunks if isinstance(chunk, TextDelta)]
    thought = [chunk.text for chunk in chunks if isinstance(chunk, ReasoningDelta)]
    deltas, expected = [*thought, "</think>", *answer], "".join(answer).split()

    def run(reasoning_format: str, call_format: str) -> list[str]:
        reasoning = ReasoningParser(reasoning_format, force_reasoning=True)
        calls, shown = FunctionCallParser(tools, call_format), []
        for delta in deltas:
            if text := reasoning.parse_stream_chunk(delta)[1]:
                shown.append(calls.parse_stream_chunk(text)[0])
        return [*shown, calls.parse_stream_end()[0]]

    formats = {"DeepSeek V4": ("deepseek-v4", "deepseekv4"), "Qwen3": ("qwen3", "qwen3_coder")}
    for pair in formats.values():
        assert "".join(run(*pair)).split() == expected, "SGLang did not give the answer back"
    return {f"SGLang {name}": lambda pair=pair: run(*pair) for name, pair in formats.items()}


def clean_stream(chunks: list[Chunk]) -> None:
    folder = os.environ.get("SGLANG_PATH")
    peers = through_sglang(chunks, folder) if folder else {}
    ours = {
        "thinking-guard": through_host(chunks, GUARD),
        "all plugins": through_host(chunks, None),
    }
    times = [{name: cpu(run) for name, run in (peers | ours).items()} for _ in range(15)]
    rates = {name: DELTAS / min(turn[name] for turn in times) for name in times[0]}
    for name, rate in rates.items():
        line = f"clean stream, {name}: {rate:,.0f} deltas/s"
        if name in ours and peers:
            line += f", {rate / max(rates[peer] for peer in peers):.1f}x SGLang (target 6x or more)"
        print(line)
    if not peers:
        print("clean stream, SGLang: skipped (set SGLANG_PATH)")


def growth() -> None:
    def page(size: int) -> str:
        return ('<p class="a">Some words, {and} more.</p>\n' * size)[:size]

    def dsml(size: int) -> str:
        value = f'<｜DSML｜parameter name="body" string="true">{page(size)}</｜DSML｜parameter>'
        return f'<｜DSML｜invoke name="save">{value}</｜DSML｜invoke>'

    def hermes(size: int) -> str:
        return f"<tool_call>{json.dumps({'name': 'save', 'arguments': {'body': page(size)}})}"

    def structured(size: int, end: str = "}") -> ToolCall:
        return ToolCall("", "save", json.dumps({"body": page(size)})[:-1] + end)

    inputs = [
        ("a valid call", structured, 1_000_000, 1),
        ("a call that is mended", lambda size: structured(size, ",}"), 1_000_000, 1),
        ("DSML arguments", dsml, 1_000_000, 1),
        ("JSON arguments", hermes, 1_000_000, 1),
        ("a run of <", lambda size: "<" * size, 200_000, 0),
        ("a run of backticks", lambda size: "`" * size + "\n</think>", 1_000_000, 0),
        ("a run of wrappers", lambda size: "<tool_call>" * (size // 11), 200_000, 0),
        ("quoted tags on one line", lambda size: "`a </think>` " * (size // 13), 200_000, 0),
    ]
    for name, make, size, calls in inputs:
        for cut in (8, None):
            small, large = (
                through_host(reply_chunks(make(n), cut=cut), GUARD, calls)
                for n in (size // 10, size)
            )
            short, long = min(cpu(small) for _ in range(3)), min(cpu(large) for _ in range(2))
            print(
                f"growth, {name}, {'streamed' if cut else 'one delta'}: {long:.3f} s for {size:,}"
                f" characters, {long / short / 10:.2f}x per character (target about 1x)"
            )


def child_cpu(arguments: list[str], source: Path) -> float:
    environment = os.environ | {"DSH_PLUGINS_HOME": str(source.with_name("home"))}
    environment.pop("PYTHONUNBUFFERED", None)
    before = sum(os.times()[2:4])
    with source.open("rb") as lines:
        command = [sys.executable, *arguments]
        subprocess.run(command, stdin=lines, stdout=subprocess.DEVNULL, env=environment, check=True)
    return sum(os.times()[2:4]) - before


def stream_filter() -> None:
    tools = [{"name": "save", "parameters": PARAMETERS}]
    request = {"type": "request", "provider": "p", "model": "m", "tools": tools}
    chunks = reply_chunks(Reasoning(prose(4000, 3)), prose(4000, 4))
    reply = b"".join(encode_chunk(chunk) + b"\n" for chunk in chunks)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "chunks.jsonl")
        head = json.dumps(request | {"settings": ALL_ACTIVE}).encode()
        source.write_bytes(head + b"\n" + reply * 500)
        ours = child_cpu(["-m", "dsh_core", "stream"], source)
        bare = child_cpu(["-c", BARE_LOOP], source)
    if bare:
        print(f"filter, all plugins: {ours / bare:.2f}x the bare loop's CPU (target 1.8x or less)")
    else:
        print("filter: skipped (this system does not report the CPU time of child processes)")


if __name__ == "__main__":
    clean_stream(reply_chunks(Reasoning(prose(DELTAS * 2, 1)), prose(DELTAS * 2, 2)))
    growth()
    stream_filter()
