"""`dsh-plugins scan` on a generated home of Claude Code logs, with every installed plugin active.

A session has 200 steps, each with a thought, a call and a file read that Claude Code logs twice.
It is compacted halfway. Time is the CPU of the command and its workers, start-up included, and
memory the peak of its largest process. Growth compares the cost per session at 400 sessions with
that at 20, each less a scan of one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench_replay import LogWriter

STEPS = 200
STEPS_PER_TURN = 25


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def session_rows(session: int) -> Iterator[dict[str, Any]]:
    words = LogWriter(compacts=False)
    words.random.seed(session)
    tokens = 20_000
    for step in range(STEPS):
        if step == STEPS // 2:
            yield {"type": "system", "subtype": "compact_boundary"}
            yield {
                "type": "user",
                "isCompactSummary": True,
                "message": {"content": words.prose(600)},
            }
            tokens = 21_000
        if step % STEPS_PER_TURN == 0:
            yield {"type": "user", "message": {"content": words.prose(40)}}
        text = "\n".join(words.code() for _ in range(words.random.randint(10, 170)))
        path = {"file_path": f"src/{words.name()}.py"}
        usage = {"input_tokens": 3, "cache_read_input_tokens": tokens, "output_tokens": 200}
        for block in (
            {"type": "thinking", "thinking": words.prose(100), "signature": "s"},
            {"type": "tool_use", "id": f"c{step}", "name": "Read", "input": path},
        ):
            reply = {"id": f"{session}-{step}", "model": "claude-opus-4-6", "usage": usage}
            yield {"type": "assistant", "message": reply | {"content": [block]}}
        result = {"type": "tool_result", "tool_use_id": f"c{step}", "content": text}
        yield {"type": "user", "message": {"content": [result]}, "toolUseResult": text}
        tokens += len(text) // 4 + 200


def write_sessions(folder: Path, count: int) -> None:
    folder.mkdir(exist_ok=True)
    for session in range(count):
        with (folder / f"{session}.jsonl").open("w", encoding="utf-8") as file:
            for number, row in enumerate(session_rows(session)):
                row |= {"uuid": str(number), "parentUuid": str(number - 1)}
                stamp = time.gmtime(1_780_000_000 + number * 5)
                row |= {"sessionId": str(session), "timestamp": time.strftime("%FT%TZ", stamp)}
                print(json.dumps(row), file=file)


def measure(scratch: Path, sessions: int, *options: str) -> Cost:
    argv = [sys.executable, "-m", "dsh_core", "scan", str(scratch / "logs"), "--json", *options]
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    env = os.environ | bytecode | {"DSH_PLUGINS_HOME": str(scratch / "home")}
    with tempfile.TemporaryFile() as out:
        began = time.perf_counter()
        child = subprocess.Popen(argv, stdout=out, stderr=subprocess.DEVNULL, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        out.seek(0)
        if status or json.load(out)["routes"][0]["steps"] != sessions * STEPS:
            sys.exit("the scan failed, or missed steps")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, wall, peak / 1e6)


def main() -> None:
    if not hasattr(os, "wait4"):
        print("scan: skipped, since a child's CPU and memory are read with os.wait4")
        return
    first = {}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_sessions(scratch / "logs", 1)
        measure(scratch, 1)  # Compiles the bytecode, as pip does when it installs.
        base = measure(scratch, 1, "--fresh")
        for count in (20, 400):
            write_sessions(scratch / "logs", count)
            size = sum(log.stat().st_size for log in (scratch / "logs").iterdir()) / 1e6
            cold = first[count] = measure(scratch, count, "--fresh")
            warm = measure(scratch, count)
            label = f"scan, {count} sessions ({size:.0f} MB)"
            print(f"{label}: {cold.cpu:.1f} s of CPU in {cold.wall:.1f} s (no target)")
            print(
                f"{label}, again: {warm.cpu:.2f} s, {warm.cpu / cold.cpu:.1%} of the CPU and "
                f"{warm.wall / cold.wall:.1%} of the time (target: 10% or less)"
            )
    small, large = ((first[count].cpu - base.cpu) / (count - 1) for count in first)
    memory = first[400].megabytes / first[20].megabytes
    print(f"scan, time per session, 400 over 20 sessions: {large / small:.2f}x (target: 1)")
    print(f"scan, peak memory, 400 over 20 sessions: {memory:.2f}x (target: 1)")


if __name__ == "__main__":
    main()
