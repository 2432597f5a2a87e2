"""longtask-guard: work per step, the speed of its tools, and what it saves.

Work per step is the CPU time of `Session.rewrite` over the 200 steps around 500 and around 5,000
messages, with default settings and real files. It is split into steps without a batch (median) and
the batches (per message moved). Reading the request once is unavoidable, so the target compares
the growth with one Python pass that sums the longer request's message sizes.

Cost replays a conversation with one request per reply. Everything after the first message that
differs from the previous request is uncached. Peers run on the same messages: masking all but the
last ten tool results in every request, and the JavaScript original's documented rule. The input is
generated; set DSH_BENCH_TRACES to a folder of JSON transcripts to measure those too.
"""

import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dsh_core import (
    Host,
    Message,
    Request,
    RequestMeter,
    Route,
    Text,
    ToolCall,
    input_cost,
    replace,
)
from dsh_core.formats.openai_messages import message_from_openai
from dsh_core.runtime.sessions.session import Session
from dsh_longtask_guard import plugin

ROUTE = Route("bench", "model")
TARGETS = {0.1: 0.57, 0.02: 0.82}
Messages = tuple[Message, ...]
Policy = Callable[[Messages], Messages]


def generated(count: int, seed: int) -> Messages:
    """Results with a long tail of sizes, and call arguments and prose that cannot be moved."""
    chance, messages = random.Random(seed), [Message.of("user", "Fix the build.")]

    def words(median: float) -> str:
        size = min(int(median * chance.lognormvariate(0, 1.2)), 50_000)
        return chance.randbytes(size // 2 + 1).hex(" ", 4)[:size]

    while len(messages) < count:
        call = ToolCall(f"c{len(messages)}", "read", json.dumps({"input": words(200)}))
        messages.append(Message((Text(words(60)), call), role="assistant"))
        messages.append(Message.of("tool", words(1000), tool_call_id=call.id))
    return numbered(messages)


def numbered(messages: Iterable[Message]) -> Messages:
    return tuple(replace(message, id=f"m{n}") for n, message in enumerate(messages))


def requests(messages: Messages) -> Iterator[Messages]:
    return (messages[:n] for n, message in enumerate(messages) if message.role == "assistant")


def guard(session: Session) -> Policy:
    tools = tuple(session.tools())
    return lambda messages: session.rewrite(Request(ROUTE, messages, tools)).messages


def masking(messages: Messages) -> Messages:
    old = set([m.id for m in messages if m.role == "tool"][:-10])
    return tuple(m.with_text("-" * 60) if m.id in old and m.size > 60 else m for m in messages)


def original() -> Policy:
    stubs: dict[str, Message] = {}
    last = 0

    def shrink(messages: Messages) -> Messages:
        nonlocal last
        size = sum(stubs.get(m.id, m).size for m in messages)
        if size > 600_000 and len(messages) - last >= 60:
            last = len(messages)
            long = (m for m in messages[:-40] if m.role != "user" and len(m.text) >= 1200)
            stubs.update((m.id, m.with_text("-" * 280)) for m in long)
        return tuple(stubs.get(m.id, m) for m in messages)

    return shrink


def cpu(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def measure_steps(host: Host, folder: Path) -> None:
    session, messages = host.session(cwd=folder), generated(5202, seed=1)
    rewrite, moved = guard(session), []
    session.listen(lambda a: moved.append(a.data["messages"]) if a.kind == "archive" else None)
    steps = []
    for request in requests(messages):
        moved.clear()
        steps.append((len(request), cpu(rewrite, request), sum(moved)))
    quiet = {}
    for size in (500, 5000):
        near = [(seconds, count) for length, seconds, count in steps if abs(length - size) <= 200]
        quiet[size] = statistics.median(seconds for seconds, count in near if not count)
        each = sum(s for s, count in near if count) / sum(count for _, count in near)
        print(f"step at {size:,} messages: {quiet[size] * 1e3:.2f} ms (target: under 10 ms)")
        print(f"batch at {size:,} messages: {each * 1e3:.2f} ms per message moved (target: level)")
    one_pass = min(cpu(lambda: sum(m.size for m in messages)) for _ in range(5))
    growth = (quiet[5000] - quiet[500]) / one_pass
    print(f"growth from 500 to 5,000: {growth:.2f} of one pass over the request (target: under 1)")
    newest = session.call_tool("longtask_read", {}).text[3:11]
    for name, arguments in (("page", {"id": newest}), ("search, no match", {"query": "absent"})):
        seconds = min(cpu(session.call_tool, "longtask_read", arguments) for _ in range(3))
        print(f"longtask_read {name} at 5,000 messages: {seconds * 1e3:.0f} ms (target: under 1 s)")


def measure_cost(host: Host, name: str, runs: list[Messages]) -> None:
    def bill(make: Callable[[], Policy]) -> list[float]:
        sent = cached = 0
        for messages in runs:
            policy, meter = make(), RequestMeter()
            for request in requests(messages):
                size, held = meter.measure(policy(request))
                sent, cached = sent + size, cached + held
        return [input_cost(sent, cached, price) for price in TARGETS]

    whole, ours = bill(lambda: tuple), bill(lambda: guard(host.session(stored=False)))
    masked, documented = bill(lambda: masking), bill(original)
    for n, (price, target) in enumerate(TARGETS.items()):
        print(
            f"cost of {name}, cached price {price}: {ours[n] / whole[n]:.1%} of sending everything "
            f"(target: {target:.0%}; masking {masked[n] / whole[n]:.1%}, "
            f"original as documented {documented[n] / whole[n]:.1%})"
        )


def transcript(path: Path) -> Messages:
    raw = json.loads(path.read_bytes())
    return numbered(map(message_from_openai, raw["messages"] if isinstance(raw, dict) else raw))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Host({"longtask-guard": plugin}, home=Path(folder, "home"), strict=True) as host,
    ):
        measure_steps(host, Path(folder))
        measure_cost(host, "generated runs", [generated(n, seed=n) for n in (200, 400, 800)])
        if traces := os.environ.get("DSH_BENCH_TRACES"):
            measure_cost(host, "traces", [*map(transcript, sorted(Path(traces).glob("*.json")))])
        else:
            print("cost of traces: skipped (set DSH_BENCH_TRACES)")


if __name__ == "__main__":
    main()
