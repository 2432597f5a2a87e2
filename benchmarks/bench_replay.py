"""`dsh-plugins replay --json` on generated DSH logs, with every installed plugin active.

Each log is zstd, a frame a step, with the events of a format 4 session. A step has about 1,200
characters of reasoning, summary and arguments, streamed four to a delta, and one file read with
the line list that DSH logs beside it. That makes 20 kB a step. A compaction comes when the history
reaches DSH's default trigger; one more run has none, so that the history reaches 10,000 messages.

Time is the child's CPU, start-up included, and memory its peak resident size. A first run that is
not counted compiles the bytecode, as pip does when it installs. Sizes are decompressed. Growth
compares the cost per megabyte at 5,000 steps with that at 1,000, each less a run of one step.
`DSH_BENCH_LOG` may name a real log to time as well.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dsh_core.formats.log_file import LogFile, zstd

COMPACT_AT_CHARS = 2_700_000
KEPT_MESSAGES = 120
STEPS_PER_TURN = 25
HEADINGS = (
    *("Primary Request and Intent", "Key Technical Concepts", "Files and Code"),
    *("Errors and Fixes", "Pending Jobs", "Current Work", "Next Step", "Critical Context"),
)
WORDS = "the a cache retry order total parse value check when fails returns should queue".split()  # noqa: SIM905
ALL_ROUTES = 'reasoning-summary.models=[{"provider": "*", "model": "*"}]'


class Cost(NamedTuple):
    megabytes: float
    seconds: float
    memory: float


class LogWriter:
    def __init__(self, compacts: bool) -> None:
        self.random = random.Random(1)
        self.compacts = compacts
        self.rows: list[dict[str, Any]] = []
        self.seq = 0
        self.surface: list[tuple[int, int]] = []

    def frames(self, steps: int) -> Iterator[bytes]:
        self.rows.append({"type": "session", "version": 4, "id": "bench", "createdAt": 1 << 40})
        for number in range(steps):
            self.step(number)
            lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in self.rows)
            yield zstd.compress("".join(lines).encode(), 1)
            self.rows.clear()

    def step(self, number: int) -> None:
        turn, step = (part + 1 for part in divmod(number, STEPS_PER_TURN))
        at = {"turn": turn, "step": step}
        if step == 1:
            self.event("turn/start", {"turn": turn})
        if self.compacts and sum(size for _, size in self.surface) > COMPACT_AT_CHARS:
            self.compact()
        self.event("step/start", at)
        if step == 1:
            self.message("user/message", "user", self.prose(40), {"kind": "user"})
            tools = [{"name": "read", "parameters": {"type": "object"}}]
            header = {"config": {"provider": "p", "model": "m"}, "tools": tools}
            self.event("request/header", {"header": header})
        arguments = json.dumps({"file_path": f"src/{self.name()}/{self.name()}.py"})
        blocks = [
            {"type": "reasoning", "text": self.prose(160)},
            {"type": "text", "text": f"<summary>{self.prose(20)}</summary>"},
            {"type": "tool-call", "id": f"c{number}", "name": "read", "arguments": arguments},
        ]
        source = {"kind": "model", "provider": "p", "model": "m"}
        self.message(
            "assistant/message", "assistant", blocks, source, at | {"stream": rows(blocks)}
        )
        self.event("tool/call", at | {"callId": f"c{number}", "name": "read"})
        lines = [self.code() for _ in range(self.random.randint(10, 170))]
        meta = {"lines": [{"number": n, "text": line} for n, line in enumerate(lines)]}
        text = "\n".join(f"{n}: {line}" for n, line in enumerate(lines))
        data = at | {"meta": meta}
        self.message("tool/result", "tool", text, {"kind": "tool"}, data, toolCallId=f"c{number}")
        self.event("step/end", at)
        if step == STEPS_PER_TURN:
            self.event("turn/end", {"turn": turn, "reason": {"kind": "completed"}})

    def compact(self) -> None:
        cut = len(self.surface) - KEPT_MESSAGES
        gone, kept = [seq for seq, _ in self.surface[:cut]], self.surface[cut:]
        summary = "\n".join(f"## {heading}\n- {self.prose(60)}" for heading in HEADINGS)
        blocks = [{"type": "text", "text": summary}]
        self.event("compaction/summary", {"summary": blocks, "shadowedSeqs": gone})
        self.message("user/message", "user", blocks, {"kind": "compact-checkpoint"})
        self.rows[-1]["surfaceOp"] = {"op": "replace", "startSeq": gone[0], "endSeq": gone[-1]}
        self.surface = [self.surface[-1], *kept]

    def event(self, kind: str, data: Any) -> None:
        time = (1 << 40) + self.seq * 500
        self.rows.append({"type": kind, "seq": self.seq, "time": time, "data": data})
        self.seq += 1

    def message(
        self, kind: str, role: str, content: Any, source: Any, data: Any = None, **more: str
    ) -> None:
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message = {"id": f"m{self.seq}", "role": role, "content": blocks, "source": source, **more}
        self.surface.append((self.seq, sum(len(block.get("text", "")) for block in blocks)))
        self.event(kind, data | {"message": message} if data else message)
        self.rows[-1]["surfaceOp"] = "append"

    def prose(self, words: int) -> str:
        return " ".join(self.random.choices(WORDS, k=words))

    def name(self) -> str:
        return "_".join(self.random.choices(WORDS, k=3))

    def code(self) -> str:
        return f"    {self.name()} = load({self.random.randrange(999)})  # {self.prose(5)}"


def rows(blocks: list[dict[str, str]]) -> list[dict[str, Any]]:
    stream: list[dict[str, Any]] = []

    def chunk(**fields: Any) -> None:
        stream.append({"type": "chunk", "time": 1 << 40, "chunk": fields})

    for index, block in enumerate(blocks):
        text = block.get("text") or block["arguments"]
        pieces = [text[at : at + 4] for at in range(0, len(text), 4)]
        row = {"type": f"{block['type']}-chunks", "index": index, "dt": [20] * (len(pieces) - 1)}
        call = {"id": block.get("id"), "name": block.get("name"), "args": pieces}
        chunk(type="block-start", index=index, blockType=block["type"])
        stream.append(row | (call if "id" in block else {"texts": pieces}))
        chunk(type="block-end", index=index, block=block)
    chunk(type="finish", reason={"kind": "tool-calls"})
    return stream


def write_log(path: Path, steps: int, compacts: bool = True) -> Path:
    with path.open("wb") as file:
        file.writelines(LogWriter(compacts).frames(steps))
    return path


def measure(log: Path, home: Path) -> Cost:
    argv = [sys.executable, "-m", "dsh_core", "replay", str(log), "--json", "--set", ALL_ROUTES]
    with tempfile.TemporaryFile() as out:
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{home}-bytecode"}
        env = os.environ | bytecode | {"DSH_PLUGINS_HOME": str(home)}
        child = subprocess.Popen(argv, stdout=out, stderr=subprocess.DEVNULL, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        out.seek(0)
        if status or any(effect["kind"] == "fault" for effect in json.load(out)["effects"]):
            sys.exit(f"the replay of {log.name} failed, or a plugin did")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(LogFile(log).size / 1e6, usage.ru_utime + usage.ru_stime, peak / 1e6)


def show(name: str, cost: Cost) -> None:
    name = f"replay, {name} ({cost.megabytes:.0f} MB)"
    print(f"{name}: {cost.megabytes / cost.seconds:.1f} MB/s (target: 20 or more)")
    print(f"{name}: memory {cost.memory / cost.megabytes:.2f}x the log (target: under 5)")


def main() -> None:
    if not hasattr(os, "wait4"):
        print("replay: skipped, since a child's CPU and memory are read with os.wait4")
        return
    with tempfile.TemporaryDirectory() as scratch:
        log, home = Path(scratch, "session.v4.jsonl.zstd"), Path(scratch, "home")
        measure(write_log(log, 1), home)
        base, small, large = (measure(write_log(log, steps), home) for steps in (1, 1000, 5000))
        print(f"replay, one step: {base.seconds:.2f} s and {base.memory:.0f} MB (no target)")
        show("1,000 steps", small)
        show("5,000 steps", large)
        show("5,000 steps, never compacted", measure(write_log(log, 5000, False), home))
        for field, label in ((1, "time"), (2, "memory")):
            first, last = ((c[field] - base[field]) / c.megabytes for c in (small, large))
            print(
                f"replay, {label} per MB, 5,000 over 1,000 steps: {last / first:.2f}x (target: 1)"
            )
        if real := os.environ.get("DSH_BENCH_LOG"):
            show("DSH_BENCH_LOG", measure(Path(real), home))
        else:
            print("replay, a real log: skipped, since DSH_BENCH_LOG is not set")


if __name__ == "__main__":
    main()
