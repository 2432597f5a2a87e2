"""The panel's answers on a store at its usual size and at ten times that.

One session is run for 500 or 5,000 steps with every installed plugin active. Each step has a
summary and a 2,000-character tool result, every tenth needs a repair, and every 250th ends in a
compaction. The store then gets 500 or 5,000 sessions in all, the others of three steps each.

Each figure is the least CPU time of three runs of a handler, with a new `Api` each time, so that
the session is read from the store anew. Growth is the large store's time over ten times the small
one's: 1.0 is linear. "Next page" asks an `Api` that has answered before, and "counting" is the work
that is done once for each session. With Playwright and a `chromium` on PATH, the served pages are
also opened, and the CPU time of the main thread is read once their rows are drawn.

Last, an agent's requests through `dsh-plugins serve` are timed by the clock: alone, and while its
panel reads the long session again and again.
"""

import gc
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from urllib.parse import urljoin
from urllib.request import urlopen

from dsh_core import Json, Message, Route, dump_json, load_json
from dsh_core.cli.garbage import collect_for_serving
from dsh_core.engine import Run
from dsh_core.panel.api import Api
from dsh_core.panel.calls import Call
from dsh_core.panel.catalog import Catalog
from dsh_core.runtime.host import Host
from dsh_core.testing import ScriptedSession, call
from dsh_core.testing.provider import ScriptedProvider
from dsh_core.testing.streams import reply_chunks

SMALL_STEPS, SMALL_SESSIONS, SCALE = 500, 500, 10
MAX_GROWTH = 1.5
SETTINGS = {"reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False}}
SESSION = {"session": "test"}


def build(folder: Path, steps: int, sessions: int) -> Path:
    rng = random.Random(steps)
    installed = ScriptedSession(None).host.settings.models
    settings = {name: values for name, values in SETTINGS.items() if name in installed}
    run = ScriptedSession(None, folder, settings=settings, tools=["read"])
    for step in range(1, steps + 1):
        if step % 25 == 1:
            run.end_turn()
            run.user(f"Look into ticket {step}.")
        path = f"src/module_{rng.randrange(2000)}.py"
        thought = "<think>Which file comes next?</think>" if step % 10 == 0 else ""
        run.step(f"{thought}<summary>Reading {path}.</summary>", call("read", path=path), cut=64)
        run.results("\n".join(f"value_{rng.randrange(10**6)} = load({n})" for n in range(85)))
        if step % 250 == 0:
            run.compact(f"## Current Work\nRead {step} files, the last being {path}.")
    run.end_turn()
    for number in range(1, sessions):
        other = Run(run.host, run.host.session(f"other-{number}"))
        for turn in range(3):
            other.add(Message.of("user", f"Look into ticket {number}, part {turn}."))
            asked = other.step(Route("bench", f"model-{number % 20}"))
            for chunk in reply_chunks("Done."):
                asked.feed(chunk)
            asked.finish()
    run.host.close()
    return run.home


FIRST_ANSWERS = {
    "overview": Call("GET", "/api/overview"),
    "session list": Call("GET", "/api/sessions"),
    "settings": Call("GET", "/api/settings", SESSION),
    "badge": Call("GET", "/api/badge", SESSION),
    "lines under turns": Call("GET", "/api/turns", SESSION),
    "session page": Call("GET", "/api/session", SESSION),
    "findings": Call("GET", "/api/findings", SESSION),
    "page as one file": Call("GET", "/api/export", SESSION),
}
LATER_ANSWERS = {
    "check for news": Call("GET", "/api/revision"),
    "next page of the list": Call("GET", "/api/sessions", {"start": "50"}),
    "search of the list": Call("GET", "/api/sessions", {"q": "ticket part", "sort": "saving"}),
    "next page of the conversation": Call("GET", "/api/conversation", SESSION | {"start": "50"}),
    "search of the conversation": Call("GET", "/api/search", SESSION | {"q": "module_17"}),
}
PAGES = {"list": ("#sessions", ".session-row"), "conversation": ("#session=test", ".message")}


def ask(api: Api, request: Call) -> Json:
    answer = api.answer(request)
    if answer.status != 200:
        raise RuntimeError(answer.body.decode())
    result: Json = load_json(answer.body)
    return result


def cpu_seconds(host: Host, request: Call, used: Api | None = None) -> float:
    times = []
    for _ in range(3):
        gc.collect()
        api = used or Api(host)
        start = time.process_time()
        while ask(api, request).get("unread"):
            pass
        times.append(time.process_time() - start)
    return min(times)


def seconds_to_count(host: Host) -> float:
    catalog = Catalog(host)
    start = time.process_time()
    catalog.refresh()
    catalog.catch_up()
    return time.process_time() - start


def seconds_to_draw(url: str, chromium: str) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    times = {}
    with sync_playwright() as playwright:
        offline = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        for name, (address, row) in PAGES.items():
            page = browser.new_page()
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(url + address)
            page.wait_for_selector(row, timeout=120_000)
            metrics = {
                m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]
            }
            times[f"{name} drawn in Chromium"] = metrics["TaskDuration"]
            page.close()
    return times


def seconds_to_reply(panel: str) -> float:
    start = time.perf_counter()
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": str(start)}]}
    with urlopen(urljoin(panel, "/v1/chat/completions"), dump_json(body)) as response:
        response.read()
    return time.perf_counter() - start


def read_in_turn(panel: str) -> None:
    """Only the last session is kept, so the long one is read anew each time."""
    for session in ("test", "other-1") * 4:
        urlopen(panel.replace("?", f"api/session?session={session}&")).close()


def print_agents_times(home: Path) -> None:
    env = os.environ | {"DSH_PLUGINS_HOME": str(home)}
    with ScriptedProvider(lambda _: "word " * 100) as model, ThreadPoolExecutor() as pool:
        command = [sys.executable, "-m", "dsh_core", "serve", "--upstream", model.url, "--port=0"]
        with subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout
                panel = next(line for line in server.stdout if "token=" in line).split()[-1]
                alone = median(seconds_to_reply(panel) for _ in range(100))
                reading = pool.submit(read_in_turn, panel)
                beside = median(seconds_to_reply(panel) for _ in iter(reading.done, True))
                reading.result()
            finally:
                server.terminate()
    print(f"panel, an agent's request: {alone * 1000:.0f} ms, and {beside * 1000:.0f} ms beside it")


def measure(folder: Path, scale: int) -> dict[str, float]:
    with Host(home=build(folder, SMALL_STEPS * scale, SMALL_SESSIONS * scale)) as host:
        host.session(stored=False).model_info(Route("bench", "model"))  # Loads the prices.
        times = {"counting": seconds_to_count(host)}
        times |= {name: cpu_seconds(host, request) for name, request in FIRST_ANSWERS.items()}
        used = Api(host)
        times |= {name: cpu_seconds(host, request, used) for name, request in LATER_ANSWERS.items()}
    if (chromium := shutil.which("chromium")) and find_spec("playwright"):
        command = [sys.executable, "-m", "dsh_core", "panel", "--no-open", "--port", "0"]
        env = os.environ | {"DSH_PLUGINS_HOME": str(host.home)}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                times |= seconds_to_draw(server.stdout.readline().strip(), chromium)
            finally:
                server.terminate()
    return times


def main() -> None:
    collect_for_serving()  # As `panel` and `serve` do.
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(Path(folder, str(scale)), scale) for scale in (1, SCALE))
        print_agents_times(Path(folder, str(SCALE), "home"))
    for name, seconds in small.items():
        growth = large[name] / (SCALE * max(seconds, 1e-6))
        print(
            f"panel, {name}: {seconds * 1000:.1f} ms, and {large[name] * 1000:.1f} ms at {SCALE}x;"
            f" growth {growth:.2f} (target: linear, at most {MAX_GROWTH})"
        )
    if "list drawn in Chromium" not in small:
        print("panel, drawn in Chromium: skipped, as Playwright or chromium is missing")


if __name__ == "__main__":
    main()
