"""This project's files are full of call markup and think tags, and none of it is meant."""

import os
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
    for folder, folders, names in os.walk(ROOT):
        folders[:] = [name for name in folders if name[0] not in "._" and name != "dist"]
        yield from (Path(folder, name) for name in names if name.endswith(SUFFIXES))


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
