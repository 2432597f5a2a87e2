"""What each plugin promises, with all four installed, behind every frontend."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.conformance import Setup
from dsh_core.testing.conformance.driver import CLIENT_TOOLS
from dsh_core.testing.dsh import SMALL_WINDOW
from dsh_core.testing.provider import ScriptedProvider

from .drivers import DRIVERS
from .drivers.dsh import DshDriver

LEAKED = '<tool_call>\n{"name": "read", "arguments": {"file_path": "a.txt"}}\n</tool_call>'
EVERY_ROUTE = {"models": [{"provider": "*", "model": "*"}], "warmup": False}
SUMMARY = "## Primary Request and Intent\n- Read the logs.\n\n## Next Step\n- Go on."
FRONTENDS = [
    "dsh",
    "chat-streamed",
    "pydantic-ai-whole",
    "langchain-openai-streamed",
    "gateway-openai-whole",
    "gateway-anthropic-streamed",
]


@pytest.fixture(params=FRONTENDS)
def start(request, tmp_path, dsh_home):
    """`start(replies, files)` gives an agent with `ask`, `compact` and `sent`."""

    def begin(replies, files, settings=None, compacts=False):
        def sent():
            assert [step.rejected for step in model.steps if step.rejected] == []
            histories = (step.body.get("input") or step.body["messages"] for step in model.steps)
            return [json.dumps(history, ensure_ascii=False) for history in histories]

        cwd = tmp_path / "work"
        cwd.mkdir()
        for name, text in files.items():
            (cwd / name).write_text(text, "utf-8")
        dsh_home.mkdir(parents=True)
        (dsh_home / "settings.yaml").write_text(json.dumps(settings or {}))
        model = ScriptedProvider(replies, summaries=[SUMMARY], call_ids="random")
        stack.enter_context(model)
        # With no plugins named, a host loads the installed ones.
        setup = Setup(
            plugins=None,
            home=dsh_home,
            cwd=cwd,
            provider=model,
            tools=CLIENT_TOOLS,
            note=lambda: None,
        )
        if request.param != "dsh":
            driver, _ = DRIVERS[request.param]
        else:
            dsh = DshDriver(tmp_path, model, patches=SMALL_WINDOW if compacts else ())
            driver = stack.enter_context(dsh).conversation
            stack.callback(dsh.assert_loadable)
        client = stack.enter_context(driver(setup))

        def compact():
            if request.param != "dsh":  # The logs have filled its window, so it has compacted.
                client.summarize(SUMMARY)

        return SimpleNamespace(ask=client.ask, compact=compact, sent=sent, model=model)

    with ExitStack() as stack:
        yield begin


def logs(count):
    def log(number):
        lines = [f"worker {number} served request {line} quickly" for line in range(180)]
        lines[90] = f"ERROR ticket SHOP-{7000 + number} cannot open /srv/batch_{number}.json"
        return "\n".join(lines)

    files = {f"w{number}.log": log(number) for number in range(count)}
    return files, [call("read", file_path=name) for name in files]


def test_a_call_written_as_text_runs_and_an_empty_turn_is_rescued(start):
    quoted = f"Like this:\n\n```\n{LEAKED}\n```"
    thought = "Nothing else fits. " * 200 + "So the lock is stale."
    replies = [LEAKED, "<think>Enough.</think>It says 42.", quoted, *[Reasoning(thought)] * 3]
    agent = start(replies, {"a.txt": "the-content"})
    assert agent.ask("Read it.") == "It says 42."
    assert "the-content" in agent.sent()[1]
    assert agent.ask("Show the markup.") == quoted
    assert "So the lock is stale." in agent.ask("Why?")
    assert len(agent.sent()) == 6


def test_a_summary_is_relayed_and_a_reasoning_only_reply_is_continued(start):
    replies = [f"<summary>Opening a.txt next.</summary>{LEAKED}", Reasoning("Hm."), "Done."]
    agent = start(replies, {"a.txt": "the-content"}, {"reasoning-summary": EVERY_ROUTE})
    assert agent.ask("Read it.") == "Done."
    first, second, third = agent.sent()
    assert "<summary>" in first
    assert second.index("the-content") < second.index("[Action summary]\\nOpening a.txt next.")
    assert "<summary>Opening" not in second
    assert "[Continue after reasoning-only response]" in third


def test_bulk_moves_out_and_can_be_read_back(start):
    files, reads = logs(28)
    settings = {"longtask-guard": {"externalizeAtChars": 50_000}}
    agent = start([*reads, "Read."], files, settings)
    assert agent.ask("Read them.") == "Read."
    last = agent.sent()[-1]
    assert "SHOP-7000" not in last
    assert "SHOP-7027" in last
    stub_id = re.search(r"\[ctx-externalized\].*?longtask_read\W+id\W+(\w+)", last).group(1)
    agent.model.add(call("longtask_read", id=stub_id), "Found.")
    assert agent.ask("Which ticket came first?") == "Found."
    assert "SHOP-7000" in agent.sent()[-1]


def test_compacted_history_gets_a_card_and_stays_searchable(start):
    files, reads = logs(14)
    agent = start([*reads, "Read."], files, compacts=True)
    agent.ask("Read them.")
    agent.compact()
    agent.model.add(call("sumidx_search", query="cannot open /srv/batch_1."), "Found.")
    assert agent.ask("Which ticket names batch 1?") == "Found."
    *_, before, after = agent.sent()
    assert "[sumidx]" in before
    assert "ticket SHOP-7001" not in before
    assert "ticket SHOP-7001" in after
