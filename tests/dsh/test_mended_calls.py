"""Broken calls in stock DSH, on its own adapter and on pi-ai's."""

import json

import pytest

from dsh_core import ToolCall
from dsh_core.testing import call
from dsh_core.testing.dsh import MODEL, StockDsh
from dsh_core.testing.provider import ScriptedProvider

pytest.importorskip("dsh_thinking_guard")
SLIP = ToolCall("", "write", '{"file_path": "slip.txt", "content": "x",}')
CUT = ToolCall("", "Write", '{"file_path":"cut.txt","content":"x')


def write(path, name="write"):
    return call(name, file_path=path, content="x")


def files(dsh):
    return {path.name for path in dsh.cwd.glob("*.txt") if path.read_text() == "x"}


def twins():
    return [ToolCall("same", "write", write(path).arguments) for path in ("1.txt", "2.txt")]


def test_on_dshs_own_adapter(rig):
    with rig(only=["thinking-guard"]) as dsh:
        assert dsh.play("case", write("case.txt", "Write"), "Saved.").text == "Saved."
        assert [a.text for a in dsh.saved("case", "repair")] == ["tool name corrected"]
        assert '"Write"' not in dsh.sent("case")

        turn = dsh.play("nameless", write("lost.txt", ""), write("found.txt"), "Saved.")
        assert turn.text == "Saved."
        assert len(dsh.saved("nameless", "repair")) >= 1
        assert dsh.play("ids", twins(), "Saved.").text == "Saved."
        assert files(dsh) == {"case.txt", "found.txt", "1.txt", "2.txt"}

        assert dsh.play("slip", SLIP, write("slip.txt"), "Saved.").text == "Saved."
        assert "slip.txt" in files(dsh)
        dsh.assert_loadable()


def test_a_model_that_keeps_to_a_broken_call_is_asked_twice_in_each_turn(rig):
    with rig(only=["thinking-guard"]) as dsh:
        for turn in (1, 2):
            dsh.play("main", *[write("lost.txt", "")] * 3)
            assert len(dsh.requests("main")) == 3 * turn
        assert not files(dsh)


def test_on_pi_ais_adapter(tmp_path, dsh_home):
    is_new = hasattr(pytest.importorskip("deepseek_harness").DeepSeekHarness, "resume_session")
    # The adapter of older releases garbles the second of two calls with one id.
    lost = set() if is_new else {"2.txt"}
    script = [write("case.txt", "Write"), write("lost.txt", ""), write("found.txt"), twins(), SLIP]
    with ScriptedProvider([*script, CUT, "Saved."]) as model:
        route = {
            "api": "openai-completions",
            "baseURL": f"{model.url}/v1",
            "apiKeyEnv": "DEEPSEEK_API_KEY",
            "models": [{"id": MODEL, "contextWindow": 200_000, "maxTokens": 4000}],
        }
        patches = [{"id": "llm-pi-ai", "config": {"providers": {"acme": route}}}]
        options = {"patches": patches, "provider": "acme", "only": ["thinking-guard"]}
        with StockDsh(tmp_path, model, **options) as dsh:
            assert dsh.run("Save them.").text == "Saved."
            assert files(dsh) | lost == {"case.txt", "found.txt", "1.txt", "2.txt", "slip.txt"}
            assert "had no tool name" in json.dumps(model.steps[2].body["messages"])
            dsh.assert_loadable()
