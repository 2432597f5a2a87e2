"""Stock DSH, with no bridge, as the gateway's client."""

import json
from itertools import pairwise

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.dsh import SMALL_WINDOW, StockDsh

LEAK = '<tool_call>\n{"name": "read", "arguments": {"file_path": "0.log"}}\n</tool_call>'


def test_a_long_task_is_repaired_compacted_and_searched(tmp_path, provider, serve):
    url = serve(
        {"reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False}}
    )
    provider.summaries.append("Logs were read.")
    provider.add(f"<think>Start.</think><summary>I read the first log.</summary>{LEAK}")
    for number in range(1, 12):
        thinking = Reasoning(f"Log {number}.", {"signature": f"s{number}"})
        summary = f"<summary>I read log {number}.</summary>"
        provider.add([thinking, summary, call("read", file_path=f"{number}.log")])
    provider.add(call("sumidx_search", query="quokka"), "All read.", "Welcome.")
    env = {"DEEPSEEK_BASE_URL": url}
    with StockDsh(tmp_path / "agent", provider, patches=SMALL_WINDOW, env=env, linked=False) as dsh:
        for number in range(12):
            first = "ticket quokka in src/shop/cart.py\n" if number == 0 else ""
            (dsh.cwd / f"{number}.log").write_text(first + f"worker {number} is idle now\n" * 280)
        turn = dsh.run("Read every log.")
        assert (turn.finish, turn.text.strip()) == ("completed", "All read.")
        assert [data["name"] for data in turn.data("tool/call")] == ["read"] * 12
        compactions = len(turn.data("compaction/summary"))
        dsh.stop()
        turn = dsh.run("Thanks.")
        assert turn.text == "Welcome."
        compactions += len(turn.data("compaction/summary"))

    histories = [step.body["messages"] for step in provider.steps]
    last = json.dumps(histories[-1])
    assert compactions and "[sumidx]" in last and "ticket quokka" in last
    assert "[Action summary" in json.dumps(histories[1]) and "<think>" not in json.dumps(
        histories[1]
    )
    breaks = [a != b[: len(a)] for a, b in pairwise(histories)]
    assert sum(breaks) == compactions
