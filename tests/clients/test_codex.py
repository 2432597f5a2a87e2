"""What only Codex does: custom tools, tools among the items, and the provider's own compaction."""

import json
import os

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import Answer, ScriptedProvider

from .agents import MODEL, Codex
from .test_launcher import launch

pytestmark = pytest.mark.skipif(
    not os.environ.get("TEST_CLIENTS"), reason="run by `nox -s clients`"
)

CODEX = Codex()
THOUGHT = Reasoning("**Working**\n\nOne step at a time.")
SEARCH = call("sumidx_search", query="pelican")


class BuiltIn(Codex):
    """With its own provider, Codex tries a WebSocket first, and leaves compaction to the server."""

    def settings(self, url):
        ((path, text),) = super().settings(url).items()
        own = f'openai_base_url = "{url}/v1"\nmodel_auto_compact_token_limit = 11000'
        return {path: text.replace(MODEL, "gpt-5.5").replace('model_provider = "local"', own)}

    def environment(self, url):
        return {"CODEX_API_KEY": "scripted"}


@pytest.fixture
def provider():
    with ScriptedProvider(call_ids="random", signs_thinking=True) as provider:
        yield provider
    assert [request.rejected for request in provider.requests if request.rejected] == []


def run(provider, folder, model, *options):
    files = {
        path: text.replace(MODEL, model) for path, text in CODEX.settings(provider.url).items()
    }
    return launch(CODEX, provider, folder, files, [*options, *CODEX.arguments("Go.")])


def as_text(made):
    written = json.dumps({"name": made.name, "arguments": json.loads(made.arguments)})
    return f"<tool_call>\n{written}\n</tool_call>"


def patch(name):
    text = f'*** Begin Patch\n*** Add File: {name}\n+d = {{a: "é\\n",}}\n*** End Patch'
    return call("apply_patch", input=text)


def test_a_patch_is_applied_as_it_was_written(provider, tmp_path):
    provider.add([THOUGHT, patch("a.py")], [THOUGHT, SEARCH], [THOUGHT, as_text(patch("b.py"))])
    provider.add([THOUGHT, "Both are added."])
    done = run(provider, tmp_path, "gpt-5.5", "--sandbox", "workspace-write")
    assert done.stdout.strip() == "Both are added."
    for name in ("a.py", "b.py"):
        assert (tmp_path / name).read_text("utf-8") == 'd = {a: "é\\n",}\n'


def test_a_model_whose_tools_are_an_item_gets_the_plugins_too(provider, tmp_path):
    code = call("exec", input='text("pel" + "ican")')
    provider.add([THOUGHT, as_text(code)], [THOUGHT, SEARCH], [THOUGHT, "Found."])
    assert run(provider, tmp_path, "gpt-6.2-sol").stdout.strip() == "Found."
    last = provider.steps[-1]
    assert "tools" not in last.body and "sumidx_search" in last.offered
    results = [item for item in last.items if item["type"].endswith("_output")]
    assert [item["type"] for item in results] == ["custom_tool_call_output", "function_call_output"]
    assert "pelican" in json.dumps(results[0])


def test_it_asks_again_after_a_later_round_has_failed(provider, tmp_path):
    provider.add([THOUGHT, SEARCH], Answer(status=503), *[[THOUGHT, "Found."]] * 2)
    assert run(provider, tmp_path, "gpt-5.5").stdout.strip() == "Found."


def test_what_the_providers_compaction_dropped_can_be_searched(provider, tmp_path):
    (tmp_path / "a.txt").write_text("The code word is pelican.\n" + "more words\n" * 900)
    provider.summaries.append("A file was read.")
    provider.add([THOUGHT, CODEX.read(tmp_path / "a.txt")], [THOUGHT, SEARCH], [THOUGHT, "Found."])
    done = launch(
        BuiltIn(), provider, tmp_path, BuiltIn().settings(provider.url), CODEX.arguments("Go.")
    )
    assert done.stdout.strip() == "Found."
    items = provider.steps[-1].items
    assert "compaction" in [item["type"] for item in items]
    assert "code word is pelican" in items[-1]["output"]


def test_a_loop_is_ended_with_a_message(provider, tmp_path):
    provider.script = lambda request: [THOUGHT, call("view_image", path="missing.png")]
    assert "view_image" in run(provider, tmp_path, "gpt-5.5").stdout
    assert len(provider.steps) < 15


def test_endless_reasoning_is_cut_and_the_conversation_can_be_resumed(provider, tmp_path):
    provider.add(Answer([Reasoning("Wait, " * 8000)], cut=60, delay=0.001), "Fine.", "Fine.")
    assert run(provider, tmp_path, "gpt-5.5").stdout.strip()
    assert launch(CODEX, provider, tmp_path, {}, CODEX.resuming("Again.")).stdout.strip() == "Fine."
    assert provider.steps[-1].raw.count(b"Wait, ") < 400
