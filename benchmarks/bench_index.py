"""summary-index: the delay of a compaction, search on a long session, and extraction speed.

The session is generated: an agent that reads this interpreter's standard library (70% of the
text), logs full of distinct ids (20%) and Chinese notes (10%), in a stored session with only this
plugin. Times are CPU time, so that a busy machine does not change them; the compaction also shows
wall time, which includes writing the store.

- Compaction: from the summary's arrival to the next request. "Running" has taken a step for each
  message. "Just resumed" has scanned nothing ahead, which is the worst case.
  Python's garbage collector stays on, so the worst of the 17 may include one full collection.
- Search: 50 MB that 17 compactions have dropped, through the tool. Queries are drawn from the text.
  The first search of a process prepares the text. Each search scans it once for every word.
- Extraction: against the 10 MB/s of the JavaScript original, and on inputs made to be slow.
"""

import json
import random
import re
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

from dsh_core import Message, ToolCall
from dsh_core.testing import ScriptedSession
from dsh_summary_index import plugin
from dsh_summary_index.scanner import Scanner

MB = 1_000_000
SUMMARY = "## Primary Request and Intent\n- Read the code.\n\n## Next Step\n- Go on."
HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 2500)]
HOSTILE = [
    "a/",
    "a",
    "aB",
    "a.",
    "a:",
    "1.",
    "a\\",
    "_a",
    "源/",
    "://",
    "token=",
    "eyJ-",
    "`a",
    "a@",
    "password ",
    "<password>",
    "mysql -x ",
]
chance = random.Random(4)


def documents() -> Iterator[tuple[str, str]]:
    library = Path(sysconfig.get_path("stdlib"))
    files = sorted(path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    chance.shuffle(files)
    for number, path in enumerate(cycle(files)):
        code = path.read_text("utf-8", "replace")[:16_000]
        yield f"/srv/app/{path.relative_to(library).as_posix()}", code
        rows = (
            f"2026-03-04T10:{n % 60:02}:{chance.randrange(60):02}Z INFO worker={number % 40} "
            f"request {chance.getrandbits(48):012x} for /api/orders in {chance.randrange(900)} ms"
            for n in range(len(code) // 300)
        )
        error = f"ERROR SHOP-{number} ENOENT /srv/cache/batch_{number}.json"
        yield f"/srv/app/logs/w{number}.log", "\n".join([*rows, error])
        notes = ("".join(chance.choices(HAN, k=14)) + "。" for _ in range(len(code) // 315))
        yield f"/srv/app/文档/说明{number}.md", "".join(notes)


def work(session: ScriptedSession, source: Iterator[tuple[str, str]], size: int) -> list[str]:
    texts = []
    while size > 0:
        path, text = next(source)
        session.request()
        call = ToolCall(f"c{session.session.history.next_seq}", "read", json.dumps({"path": path}))
        session.conversation.add(Message((call,), role="assistant"))
        session.results(text)
        texts.append(text)
        size -= len(text.encode())
    return texts


def milliseconds(action: Callable[..., object], *given: object, **named: object) -> float:
    start = time.process_time()
    action(*given, **named)
    return 1000 * (time.process_time() - start)


def compaction_delay(session: ScriptedSession) -> tuple[float, float]:
    session.conversation.end_step()
    start = time.perf_counter()
    cpu = milliseconds(lambda: (session.compact(SUMMARY, keep=20), session.request()))
    assert session.session.history.messages[-1].text.startswith("[sumidx]")
    return cpu, 1000 * (time.perf_counter() - start)


def queries(texts: list[str]) -> dict[str, list[str]]:
    def drawn(pattern: str) -> list[str]:
        found: list[str] = []
        while len(found) < 20:
            if matches := re.findall(pattern, chance.choice(texts)):
                found.append(chance.choice(matches))
        return found

    def as_list(pattern: str) -> list[str]:
        return [" ".join(words) for words in zip(*(drawn(pattern) for _ in range(4)), strict=True)]

    return {
        "path": drawn(r"/srv/cache/\S+"),
        "error code": drawn(r"SHOP-\d+"),
        "part of a word": [word[2:-2] for word in drawn(r"[A-Za-z_]{10,}")],
        "short hash": [word[:7] for word in drawn(r"\b[0-9a-f]{12}\b")],
        "two Chinese characters": drawn(r"[一-鿿]{2}"),
        "Chinese words": as_list(r"[一-鿿]{2}"),
        "punctuation": drawn(r"[^\w\s。]{2,4}"),
        "four words": as_list(r"[A-Za-z]{3,}"),
        "a line of code": drawn(r"(?m)^ +([a-z].{20,70})$"),
        "absent": [f"{word}Qz {word}_zq" for word in drawn(r"[a-z]{5,}")],
    }


def main() -> None:
    source = documents()
    with tempfile.TemporaryDirectory() as folder:
        resumed = ScriptedSession({"summary-index": plugin}, Path(folder, "resumed"))
        work(resumed, source, 3 * MB)
        resumed.restart()
        cpu, wall = compaction_delay(resumed)
        print(
            f"3 MB compaction, just resumed: {cpu:.0f} ms CPU, {wall:.0f} wall (target: under 150)"
        )
        resumed.host.close()

        session = ScriptedSession({"summary-index": plugin}, Path(folder, "long"))
        texts, delays = [], []
        for _ in range(17):
            texts += work(session, source, 3 * MB)
            delays.append(compaction_delay(session))
        for name, column in zip(("CPU", "wall"), zip(*delays, strict=True), strict=True):
            middle, worst = sorted(column)[len(column) // 2], max(column)
            print(
                f"3 MB compaction, running, {name}: median {middle:.0f} ms, "
                f"worst of 17 {worst:.0f} ms (target: under 150)"
            )
        asked = [(kind, query) for kind, some in queries(texts).items() for query in some]
        chance.shuffle(asked)
        times = [milliseconds(session.tool, "sumidx_search", query=query) for _, query in asked]
        ranked = sorted(times)
        print(
            f"search of 50 MB, {len(times):,} mixed queries: the first {times[0]:.0f} ms, median "
            f"{ranked[len(times) // 2]:.1f} ms (target: under 50), 99th percentile "
            f"{ranked[len(times) * 99 // 100]:.0f} ms"
        )
        history = session.session.history
        events = [e for e in history.events if e.message and e.message.role == "tool"][:1500]
        size = sum(len(event.message.text.encode()) for event in events if event.message)
        scanner = Scanner(500_000)
        speed = size / 1000 / milliseconds(lambda: [scanner.scan(event) for event in events])
        print(f"extraction: {speed:.0f} MB/s (target: 20, twice the original's 10)")
        session.host.close()

    def hostile(unit: str, size: int) -> float:
        # Numbered lines defeat the memory of chunks; the rest is one unbroken run.
        lines = "".join(f"{unit * (200 // len(unit))}{n}\n" for n in range(size // 410))
        message = Message.of("user", lines + unit * (size // 2 // len(unit)))
        return milliseconds(Scanner(10 * MB).scan, type(events[0])(0, 0, "", {}, message))

    times = {unit: (hostile(unit, 100_000), hostile(unit, MB)) for unit in HOSTILE}
    growth = max(large / max(small, 1) for small, large in times.values())
    slowest = max(times, key=lambda unit: times[unit][1])
    print(f"hostile input, 10x the size: at most {growth:.0f}x the time (target: about 10)")
    print(f"hostile input, slowest ({slowest!r}): {times[slowest][1]:.0f} ms per MB (no target)")


if __name__ == "__main__":
    main()
