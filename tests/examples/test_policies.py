"""What the veto, the redactor and the spend cap decide."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from dsh_core import (
    Finish,
    Message,
    Opaque,
    Route,
    Text,
    TextDelta,
    ToolCall,
    TurnStoppedError,
    Usage,
)
from dsh_core.testing import call

EXAMPLES = Path(__file__).parents[2] / "examples"
PRIVATE_KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nIBAAKC"


@pytest.fixture
def begin(scripted):
    def begin(name, settings=None):
        plugin = SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))
        session = scripted({name: plugin}, tools=["bash"], settings=settings)
        session.user("Go.")
        return session

    return begin


@pytest.mark.parametrize("name", ["veto", "redactor", "spend_cap"])
def test_each_is_short(name):
    assert len((EXAMPLES / f"{name}.py").read_text("utf-8").splitlines()) < 40


@pytest.mark.parametrize(
    ("arguments", "runs"),
    [
        ('{"command": "ls"}', True),
        ("", True),
        ('{"command": "cat .ENV"}', False),
        (r'{"command": "cat \u002eenv"}', False),
        ('{"command": "cat .env", "command": "ls"}', False),
        ('{"edits": [{"path": "~/.ssh/config"}]}', False),
        ('{"argv": ["rm", "-rf", "/"]}', False),
        ("{'command': 'ls'}", False),
    ],
)
def test_the_veto(begin, arguments, runs):
    session = begin("veto")
    session.step(ToolCall("", "bash", arguments))
    assert len(session.run.calls) == runs


@pytest.mark.parametrize(
    ("result", "read"),
    [
        ("a task-runner-with-a-very-long-name", "a task-runner-with-a-very-long-name"),
        (f"KEY=sk-ant-{'a' * 30} ok", "KEY=[redacted] ok"),
        (rf'"keys\nsk-{"a" * 30}"', r'"keys\n[redacted]"'),
        (f"ghp_{'a' * 36}, AKIA{'A' * 16}", "[redacted], [redacted]"),
        (f"a\n{PRIVATE_KEY}\n-----END RSA PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
        (f"a\n{PRIVATE_KEY}", "a\n[redacted]"),
    ],
)
def test_the_redactor(begin, result, read):
    session = begin("redactor")
    session.step(call("bash"))
    session.results(result)
    assert session.request().messages[-1].text == read


def test_the_redactor_reads_each_block_by_itself_and_keeps_images(begin):
    session = begin("redactor")
    (asked,) = session.step(call("bash")).reply.tool_calls
    blocks = (Text("keys"), Opaque("image"), Text(f"sk-{'a' * 30}"))
    session.run.add(Message(blocks, role="tool", tool_call_id=asked.id))
    assert session.request().messages[-1].content == (*blocks[:2], Text("[redacted]"))


@pytest.mark.parametrize(
    ("model", "usage", "cost"),
    [
        ("priced", {"inputTokens": 1_000_000, "outputTokens": 100_000}, "3.00"),
        ("unpriced", {"inputTokens": 1_000_000, "outputTokens": 100_000}, "16.50"),
        ("priced", None, "1.00"),
        ("priced", {"inputTokens": 0, "outputTokens": 0}, "1.00"),
        ("unpriced", None, "1.50"),
    ],
)
def test_the_spend_cap_counts_without_usage_or_prices(begin, model, usage, cost):
    prices = {"model": "priced", "inputPrice": 2, "outputPrice": 10}
    session = begin("spend_cap", {"spend_cap": {"dollars": 0.5}, "core": {"models": [prices]}})
    step = session.run.step(Route("local", model))
    for chunk in [TextDelta(0, "x" * 300_000), *([Usage(usage)] if usage else []), Finish()]:
        step.feed(chunk)
    step.finish()
    session.restart()
    session.user("Go on.")
    with pytest.raises(TurnStoppedError, match=rf"has cost \${cost},"):
        session.request()
