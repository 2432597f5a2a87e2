"""The labelled cases in `cases/`, whole and at several cuts."""

import json
import random
from pathlib import Path

import pytest

from dsh_core import Reasoning, Text, ToolCall, ToolSchema
from dsh_core.formats.openai_messages import message_from_openai
from dsh_core.testing import ScriptedSession

FILES = sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
CASES = [json.loads(line) for path in FILES for line in path.read_bytes().splitlines()]
LONE_CLOSERS = ("think-orphan", "seam-marker")
"""The text before one may already have been shown, so only the stored reply can be right."""


def block(raw):
    if raw["type"] == "tool-call":
        return ToolCall("", raw["name"], json.dumps(raw["arguments"]))
    return (Text if raw["type"] == "text" else Reasoning)(raw["text"])


def words(blocks, kind):
    return "".join(block.text for block in blocks if type(block) is kind).split()


def gist(blocks):
    calls = [(b.name, json.loads(b.arguments)) for b in blocks if type(b) is ToolCall]
    return words(blocks, Reasoning), words(blocks, Text), calls


def test_both_files_are_read():
    assert len(CASES) == 157 + 90


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(guard, case):
    settings = {key.partition(".")[2]: value for key, value in case.get("set", {}).items()}
    tools = [ToolSchema(tool["name"], tool["parameters"]) for tool in case["tools"]]
    wanted = [block(raw) for raw in case["want"]]
    for cut in (None, 1, 4, random.Random(case["id"])):
        session = ScriptedSession(guard.plugins, **guard.options(tools, **settings))
        for raw in case.get("messages", [{"role": "user", "content": "Go on."}]):
            session.conversation.add(message_from_openai(raw))
        step = session.step(*map(block, case["in"]), finish=case["finish"], cut=cut)
        assert gist(step.reply.content) == gist(wanted)
        assert step.reply.finish.kind == case["want_finish"]
        if case["kind"] not in LONE_CLOSERS:
            assert step.shown.split() == words(wanted, Text)
