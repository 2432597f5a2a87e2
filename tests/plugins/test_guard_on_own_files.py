"""This project's files are full of call markup and think tags, and none of it is meant."""

from pathlib import Path

import pytest

from dsh_core import Reasoning, ToolSchema
from dsh_core.testing import ScriptedSession
from dsh_thinking_guard import plugin

ROOT = Path(__file__).parents[2]
SUFFIXES = (".md", ".py", ".mjs", ".js", ".yaml", ".toml", ".jsonl", ".in")
TOOLS = [
    ToolSchema(name)
    for name in ("bash", "read", "write", "edit", "grep", "run", "sh", "save", "ping", "TOOL")
]


def own_files():
    folders = ("benchmarks", "docs", "examples", "packages", "scripts", "tests")
    nested = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return [path for path in (*ROOT.iterdir(), *nested) if path.suffix in SUFFIXES]


@pytest.mark.parametrize("cut", [None, 37])
@pytest.mark.parametrize("as_reasoning", [False, True])
def test_a_file_sent_as_a_reply_runs_no_call_and_loses_no_text(cut, as_reasoning):
    texts = {path: path.read_text("utf-8") for path in own_files()}
    assert sum("</think>" in text or "<tool_call>" in text for text in texts.values()) > 20
    changed = []
    for path, text in texts.items():
        session = ScriptedSession({"thinking-guard": plugin}, tools=TOOLS)
        reply = session.step(Reasoning(text) if as_reasoning else text, cut=cut).reply
        wanted = (text, "") if as_reasoning else ("", text)
        if reply.tool_calls or (reply.reasoning, reply.text) != wanted:
            changed.append(str(path.relative_to(ROOT)))
    assert changed == []
