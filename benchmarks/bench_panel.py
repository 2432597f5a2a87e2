"""The panel's answers on a store at its usual size and at ten times that.

One session is run for 500 or 5,000 steps with every installed plugin active. Each step has a
summary and a 2,000-character tool result, every tenth needs a repair, and every 250th ends in a
compaction. The store then gets 100 or 1,000 sessions in all.

Each figure is the least CPU time of three runs of a handler, with a new `Api` each time, so that
the session is read from the store anew. Growth is the large store's time over ten times the small
one's: 1.0 is linear. With Playwright and a `chromium` on PATH, the saved page is also opened, and
the CPU time of its main thread is read once the plot is drawn.
"""

import gc
import random
import shutil
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from dsh_core import Json, Route, dump_json, load_json
from dsh_core.panel.api import Api, Call
from dsh_core.runtime.host import Host
from dsh_core.testing import ScriptedSession, call

SMALL_STEPS, SMALL_SESSIONS, SCALE = 500, 100, 10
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
        other = run.host.session(f"other-{number}")
        other.refresh(Route("bench", f"model-{number % 20}"))
        other.save()
    run.host.close()
    return run.home


def calls(host: Host) -> dict[str, Call]:
    named = {
        "session list": Call("GET", "/api/sessions"),
        "settings": Call("GET", "/api/settings", SESSION),
        "badge": Call("GET", "/api/badge", SESSION),
        "lines under turns": Call("GET", "/api/turns", SESSION),
        "session page": Call("GET", "/api/session", SESSION),
        "findings": Call("GET", "/api/findings", SESSION),
        "page as one file": Call("GET", "/api/export", SESSION),
    }
    for tool in ask(Api(host), named["session page"])["tools"]:
        if any(argument["name"] == "query" for argument in tool["arguments"]):
            body = dump_json({"name": tool["name"], "arguments": {"query": "module_17.py"}})
            return named | {"first search": Call("POST", "/api/tool", SESSION, body)}
    return named


def ask(api: Api, request: Call) -> Json:
    answer = api.answer(request)
    if answer.status != 200:
        raise RuntimeError(answer.body.decode())
    result: Json = load_json(answer.body)
    return result


def cpu_seconds(host: Host, request: Call) -> float:
    times = []
    for _ in range(3):
        gc.collect()
        api, start = Api(host), time.process_time()
        ask(api, request)
        times.append(time.process_time() - start)
    return min(times)


def seconds_to_draw(file: Path, chromium: str) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(file.as_uri())
        page.wait_for_selector(".plot svg")
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return float(next(row["value"] for row in metrics if row["name"] == "TaskDuration"))


def measure(folder: Path, scale: int) -> dict[str, float]:
    host = Host(home=build(folder, SMALL_STEPS * scale, SMALL_SESSIONS * scale))
    requests = calls(host)
    times = {name: cpu_seconds(host, request) for name, request in requests.items()}
    if (chromium := shutil.which("chromium")) and find_spec("playwright"):
        file = folder / "page.html"
        file.write_text(ask(Api(host), requests["page as one file"])["html"], "utf-8")
        times["drawn in Chromium"] = seconds_to_draw(file, chromium)
    host.close()
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(Path(folder, str(scale)), scale) for scale in (1, SCALE))
    for name, seconds in small.items():
        growth = large[name] / (SCALE * max(seconds, 1e-6))
        print(
            f"panel, {name}: {seconds * 1000:.1f} ms, and {large[name] * 1000:.1f} ms at {SCALE}x;"
            f" growth {growth:.2f} (target: linear, at most {MAX_GROWTH})"
        )
    if "drawn in Chromium" not in small:
        print("panel, drawn in Chromium: skipped, as Playwright or chromium is missing")


if __name__ == "__main__":
    main()
