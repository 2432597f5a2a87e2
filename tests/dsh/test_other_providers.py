"""The real plugins on routes under `llm-pi-ai`, whose adapter rebuilds history by its own rules."""

import json

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.dsh import MODEL, StockDsh
from dsh_core.testing.provider import ScriptedProvider

LEAK = '<tool_call>\n{"name": "read", "arguments": {"file_path": "1.log"}}\n</tool_call>'
EAGER = {
    "longtask-guard": {"externalizeAtChars": 0, "keepRecentMessages": 4, "cooldownMessages": 0}
}


def thoughts(request):
    """The reasoning that a request passes back as such, in either protocol."""
    replies = [m for m in request.body["messages"] if m["role"] == "assistant"]
    blocks = [b for m in replies if isinstance(m["content"], list) for b in m["content"]]
    signed = [block["thinking"] for block in blocks if block.get("signature")]
    return signed + [m["reasoning_content"] for m in replies if m.get("reasoning_content")]


@pytest.mark.parametrize("api", ["openai-completions", "anthropic-messages"])
def test_repairs_stubs_and_pass_back(tmp_path, dsh_home, api):
    pytest.importorskip("deepseek_harness")
    said = [f"Thought {n}." for n in range(4)]
    signed = [Reasoning(text, replay={"signature": f"s{n}"}) for n, text in enumerate(said)]
    script = [[signed[n], call("read", file_path=f"{n}.log")] for n in range(4)]
    script[1][1] = LEAK
    script[2].insert(1, "<think>Tagged.</think>")
    script[3] = [Reasoning(said[3] + LEAK.replace("1.log", "3.log"), signed[3].replay)]
    if api == "anthropic-messages":
        said[3] = script[3][0].text  # Signed, so the call's markup stays in it.
    else:
        said[2] += "\nTagged."
    with ScriptedProvider([*script, "Done.", "Yes.", "No."]) as model:
        route = {
            "api": api,
            "baseURL": model.url + ("/v1" if api == "openai-completions" else ""),
            "apiKeyEnv": "DEEPSEEK_API_KEY",
            "models": [{"id": MODEL, "contextWindow": 200_000, "maxTokens": 4000}],
        }
        patches = [{"id": "llm-pi-ai", "config": {"providers": {"acme": route}}}]
        with StockDsh(tmp_path, model, settings=EAGER, patches=patches, provider="acme") as dsh:
            for n in range(4):
                (dsh.cwd / f"{n}.log").write_text(f"ok {n}\n" * 200 + f"fault {n}\n")
            assert dsh.run("Read the logs.").text == "Done."
            sent = json.dumps(model.steps[-1].body["messages"])
            assert "fault 1" in model.steps[2].raw.decode()
            assert [f"fault {n}" in sent for n in range(4)] == [False, False, True, True]
            assert thoughts(model.steps[-1]) == said

            assert dsh.run("Sure?").text == "Yes."
            assert thoughts(model.steps[-1])[:4] == said

            dsh.configure(EAGER | {"thinking-guard": {"passReasoning": False}})
            assert dsh.run("Anything else?").text == "No."
            assert thoughts(model.steps[-1]) == (said if api == "anthropic-messages" else [])
            assert "Tagged." not in model.steps[-1].raw.decode()
            dsh.assert_loadable()
