"""The official clients, with all four plugins."""

import json
import re
from pathlib import Path

import anthropic
import openai
import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

READ = {
    "name": "read",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
}
LEAK = '<tool_call>\n{"name": "read", "arguments": {"path": "a.py"}}\n</tool_call>'
SUMMARIES = {"reasoning-summary": {"models": [{"provider": "*", "model": "*"}], "warmup": False}}
SHRINKS = {
    "longtask-guard": {"externalizeAtChars": 0, "keepRecentMessages": 2, "cooldownMessages": 0}
}


def thought(text):
    return Reasoning(text, {"signature": f"signed {text}"})


def said(provider):
    return json.dumps(provider.requests[-1].body["messages"])


def begin(agent_type, url, **options):
    agent = agent_type(url, [READ], **options)
    agent.messages.append({"role": "user", "content": "Find the fault."})
    return agent


def read_files(agent, provider, texts):
    for number, text in enumerate(texts):
        provider.add([thought(f"file {number}"), call("read", path=f"{number}.log")])
        agent.step()
        agent.add_results([(agent.calls[0][0], text)])


@pytest.mark.parametrize("stream", [True, False])
def test_a_leaked_call_runs_and_its_summary_is_relayed(agent_type, provider, serve, stream):
    provider.rules.binds_history = True
    agent = begin(agent_type, serve(SUMMARIES), stream=stream)
    provider.add([thought("a"), f"<summary>I read a.py to find the fault.</summary>\n{LEAK}"])
    agent.step()
    assert [c[1:] for c in agent.calls] == [("read", {"path": "a.py"})]
    assert agent.finish == "tool-calls" and "<" not in agent.text
    agent.add_results([(agent.calls[0][0], "x = 1")])
    provider.add([thought("b"), "Checking.", call("longtask_status")], thought("c"), "It is x.")
    agent.step()
    assert (agent.finish, agent.calls) == ("stop", []) and agent.text.endswith("It is x.")
    assert "[Action summary" in said(provider) and "[Continue after" in said(provider)
    agent.messages.append({"role": "user", "content": "Thanks."})
    provider.add("Welcome.")
    agent.step()
    earlier, later = (request.body["messages"] for request in provider.requests[-2:])
    assert later[: len(earlier)] == earlier and agent.text == "Welcome."


def test_reasoning_without_an_answer_is_rescued(agent_type, provider, serve):
    agent = begin(agent_type, serve())
    provider.add(Answer([thought("So the fault is in the cache.")], finish="max-tokens"))
    agent.step()
    assert "the fault is in the cache" in agent.text and agent.finish == "max-tokens"


def test_old_results_shrink_stay_shrunk_after_a_restart_and_read_back(agent_type, provider, serve):
    agent = begin(agent_type, serve(SHRINKS))
    read_files(agent, provider, [f"{'line ' * 4000}needle-{n} {'line ' * 4000}" for n in range(4)])
    provider.add("Read.")
    agent.step()
    stub = re.search(r'\[ctx-externalized\][^"]*', said(provider))[0]
    assert "needle-0" not in said(provider)
    agent.client.base_url = str(agent.client.base_url).replace(
        f"http://{agent.client.base_url.netloc.decode()}", serve(SHRINKS)
    )
    agent.messages.append({"role": "user", "content": "What was in the first?"})
    provider.add([thought("look"), call("longtask_read", query="needle-0")], "A needle.")
    agent.step()
    assert stub in said(provider) and "needle-0 line" in said(provider) and not agent.calls


def test_a_compacted_history_gets_a_card_and_stays_searchable(agent_type, provider, serve):
    agent = begin(agent_type, serve(), default_headers={"x-session-id": "s"})
    read_files(agent, provider, ["KeyError in src/cart.py, ticket quokka", "ok " * 2000, "ok"])
    agent.messages[:5] = [{"role": "user", "content": "We read two logs."}]
    provider.add([thought("look"), call("sumidx_search", query="quokka")], "Found.")
    agent.step()
    assert "[sumidx]" in said(provider) and "ticket quokka" in said(provider)
    assert agent.text == "Found."


def test_clients_raise_their_own_errors(agent_type, provider, serve):
    agent = begin(agent_type, serve())
    provider.add(
        Answer(status=429, headers={"retry-after": "7"}), Answer(["a b c d"], stop_after=1)
    )
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as raised:
        agent.step()
    assert raised.value.response.headers["retry-after"] == "7"
    with pytest.raises((openai.APIError, anthropic.APIError), match="without a finish"):
        agent.step()


def test_the_manuals_examples_run(provider, serve, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "gateway.md").read_text("utf-8")
    examples, url = re.findall(r"```python\n(.*?)```", manual, re.S), serve()
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "k")
    for example in examples:
        provider.add("<think>Greet.</think>Hello.")
        exec(example.replace("http://127.0.0.1:8642", url), {})
    assert capsys.readouterr().out.split() == ["Hello.", "Hello."]


def test_no_call_is_restored_in_a_reply_that_was_asked_to_be_json(agent_type, provider, serve):
    document = '{"name": "read", "arguments": {"path": "a.py"}}'
    json_output = {
        "response_format": {"type": "json_object"},
        "output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}},
    }
    provider.rules.needs_reasoning = False
    provider.add(document, document)
    agent = begin(agent_type, serve())
    agent.step(extra_body=json_output)
    assert (agent.text, agent.calls) == (document, [])
    agent.add_history([{"role": "user", "content": "Now do it."}])
    agent.step()
    assert [call[1:] for call in agent.calls] == [("read", {"path": "a.py"})]
