"""The bill of recorded runs with the plugins, as a share of that without, beside two peers' rules.

    python benchmarks/bench_bill.py RUN.json...

Each transcript is replayed as if on each route, with its recorded times and default settings, and
priced by the account that `replay` prints. The peers' rules are rewritten here as plugins and
priced the same way. Where their model would need dropped text, they pay for a read-back as we do.

- prune: opencode's. When a turn begins, results beyond the last two turns and the newest 40,000
  tokens of output are cleared, if that frees 20,000 tokens.
- cap: shell output is cut to 4,000 characters before it is first sent, as rtk does.
"""

import json
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from dsh_core import Bill, Context, Host, Message, Request, clip, hookimpl, replace
from dsh_core.frontends.replay.recordings import open_recording
from dsh_core.frontends.replay.run import replay

BINDING_MODEL = "claude-opus-5-5"
ROUTES = {"claude-opus-4-6": "anthropic", BINDING_MODEL: "anthropic", "deepseek-flash": "deepseek"}
SIGNED = [{"type": "thinking", "thinking": "", "signature": "x"}]
SHELL_TOOL = re.compile(r"(?i)bash|shell|exec")
CHARS_A_TOKEN = 4
ACCOUNTS_CHARS_A_TOKEN = 3.5


class Prune:
    @hookimpl
    def llm_request(self, ctx: Context[Any, Any], request: Request) -> Request:
        cleared: set[str] = ctx.cache.setdefault("cleared", set())
        if request.messages[-1].role == "user":
            old = self._old_results(request.messages[:-1], cleared)
            if sum(message.size for message in old) > 20_000 * CHARS_A_TOKEN:
                cleared.update(message.id for message in old)
        messages = (m.with_text("[cleared]") if m.id in cleared else m for m in request.messages)
        return replace(request, messages=tuple(messages))

    def _old_results(self, messages: tuple[Message, ...], cleared: set[str]) -> list[Message]:
        old = []
        turns = 0
        chars = 0
        for message in reversed(messages):
            turns += message.role == "user"
            if turns >= 2 and message.role == "tool" and message.id not in cleared:
                chars += message.size
                old += [message] if chars > 40_000 * CHARS_A_TOKEN else []
        return old


class Cap:
    @hookimpl
    def llm_request(self, request: Request) -> Request:
        calls = (call for message in request.messages for call in message.tool_calls)
        shells = {call.id for call in calls if SHELL_TOOL.search(call.name)}
        messages = (
            m.with_text(clip(m.text, 4000)) if m.tool_call_id in shells and m.size > 4000 else m
            for m in request.messages
        )
        return replace(request, messages=tuple(messages))


SYSTEMS = {"dsh-plugins": None, "prune": {"prune": Prune()}, "cap": {"cap": Cap()}}


def omitted_prompt(messages: list[dict[str, Any]]) -> str:
    """Stands for the system prompt and tools, which only the first reply's usage tells of."""
    chars = 0
    for message in messages:
        if usage := message.get("usage"):
            tokens = sum(usage.get(kind, 0) for kind in ("miss", "read", "write"))
            return "x" * (round(tokens * ACCOUNTS_CHARS_A_TOKEN) - chars)
        chars += len(str(message.get("content") or ""))
    return ""


def on_route(path: str, model: str) -> dict[str, Any]:
    """Without the recorded usage, whose hits and misses were those of another provider's cache."""
    run = json.loads(Path(path).read_bytes())
    messages = run["messages"]
    prompt = {"role": "system", "content": omitted_prompt(messages) or "x"}
    for message in messages:
        message.pop("usage", None)
        is_signed = message.pop("signed", False) or model == BINDING_MODEL
        if is_signed and message["role"] == "assistant" and ROUTES[model] == "anthropic":
            message["thinking_blocks"] = SIGNED
    compactions = [
        mark | {"at": mark["at"] + 1, "kept_from": mark["kept_from"] + 1}
        for mark in run.get("compactions", [])
    ]
    route = {"provider": ROUTES[model], "model": model}
    return route | {"messages": [prompt, *messages], "compactions": compactions}


def bill_of(model: str, system: str, path: str) -> Bill:
    with tempfile.TemporaryDirectory() as home, Host(SYSTEMS[system], home=home) as host:
        file = Path(home, "run.json")
        file.write_text(json.dumps(on_route(path, model)))
        return replay(host, open_recording(file)).bill


def main() -> None:
    paths = sys.argv[1:]
    if not paths:
        print("bill: skipped (give it transcripts)")
        return
    with ProcessPoolExecutor() as pool:
        for model in ROUTES:
            for system in SYSTEMS:
                if (model, system) == (BINDING_MODEL, "prune"):
                    continue  # The provider would refuse its requests.
                bills = list(pool.map(partial(bill_of, model, system), paths))
                shares = [bill.share for bill in bills]
                print(
                    f"{model}, {system}: total {sum(bills, Bill()).share:.1%}, "
                    f"median {median(shares):.1%}, worst {max(shares):.1%}"
                )


if __name__ == "__main__":
    main()
