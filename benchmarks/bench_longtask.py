"""longtask-guard: work per step, and the speed of its tools.

Work per step is the CPU time of `Session.rewrite` over the 200 steps around 500 and around 5,000
messages, with default settings and a real store. It is split into steps without a batch (median)
and the batches (per message moved). Reading the request once is unavoidable, so the target compares
the growth with one Python pass that sums the longer request's message sizes.

`dsh-plugins replay` and `dsh-plugins scan` measure what it saves.
"""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from dsh_core import Host, Message, Request, Route, Text, ToolCall, replace
from dsh_longtask_guard import plugin

ROUTE = Route("bench", "model")
Messages = tuple[Message, ...]


def generated(count: int, seed: int) -> Messages:
    """Calls and results with a long tail of sizes, in lines of about 70 characters."""
    chance = random.Random(seed)
    messages = [Message.of("user", "Fix the build.")]

    def lines(median: float) -> str:
        size = min(int(median * chance.lognormvariate(0, 1.2)), 50_000)
        return "\n".join(chance.randbytes(28).hex(" ", 2) for _ in range(size // 70 + 1))

    while len(messages) < count:
        call = ToolCall(f"c{len(messages)}", "read", json.dumps({"input": lines(200)}))
        messages.append(Message((Text(lines(60)), call), role="assistant"))
        messages.append(Message.of("tool", lines(1000), tool_call_id=call.id))
    return tuple(replace(message, id=f"m{n}") for n, message in enumerate(messages))


def cpu(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def measure_steps(host: Host, folder: Path) -> None:
    session = host.session(cwd=folder)
    messages = generated(5202, seed=1)
    tools = tuple(session.tools())
    moved = []
    session.listen(lambda a: moved.append(a.data["messages"]) if a.kind == "archive" else None)
    steps = []
    for length in range(1, len(messages), 2):
        moved.clear()
        seconds = cpu(session.rewrite, Request(ROUTE, messages[:length], tools))
        steps.append((length, seconds, sum(moved)))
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


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Host({"longtask-guard": plugin}, home=Path(folder, "home"), strict=True) as host,
    ):
        measure_steps(host, Path(folder))


if __name__ == "__main__":
    main()
