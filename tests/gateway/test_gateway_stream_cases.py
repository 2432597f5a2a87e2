"""The labelled stream cases, as the official clients receive them."""

import json
import random
from pathlib import Path

import pytest

from dsh_core import Reasoning, Text
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

CASES = Path(__file__).parents[2] / "packages" / "thinking-guard" / "tests" / "cases"
LONE_CLOSERS = ("think-orphan", "seam-marker")
"""Text that has streamed cannot be taken back, so these are checked on a whole reply."""
FORETELLS = "think-orphan"
"""A template that opens the thought does so each time, so the next reply is right streamed too."""


def block(raw):
    if raw["type"] == "tool-call":
        return call(raw["name"], **raw["arguments"])
    return (Text if raw["type"] == "text" else Reasoning)(raw["text"])


def wanted(case):
    texts = (
        "".join(b["text"] for b in case["want"] if b["type"] == kind).split()
        for kind in ("text", "reasoning")
    )
    calls = [(b["name"], b["arguments"]) for b in case["want"] if b["type"] == "tool-call"]
    return (*texts, calls, case["want_finish"])


@pytest.mark.parametrize("file", ["stream-cases.jsonl", "field-cases.jsonl"])
def test_every_case(file, agent_type, provider, serve, dsh_home):
    provider.rules.needs_reasoning = False
    agent, wrong = agent_type(serve(only="thinking-guard"), []), {}
    url = str(agent.client.base_url).removesuffix("/").removesuffix("/v1")
    for line in (CASES / file).read_bytes().splitlines():
        case = json.loads(line)
        if case.get("group") == "structured":
            continue
        settings = {key.partition(".")[2]: value for key, value in case.get("set", {}).items()}
        (dsh_home / "settings.yaml").write_text(json.dumps({"thinking-guard": settings}))
        streamed = case["kind"] not in LONE_CLOSERS
        agent = agent_type(url, case["tools"], streamed, http_client=agent.client._client)
        agent.add_history(case.get("messages", [{"role": "user", "content": case["id"]}]))
        blocks = [block(raw) for raw in case["in"]]
        for again in (False, True) if case["kind"] == FORETELLS else (False,):
            if again:
                agent.stream = True
                if agent.calls:
                    agent.add_results([(call[0], "Done.") for call in agent.calls])
                else:
                    agent.add_history([{"role": "user", "content": "Again."}])
            provider.add(Answer(blocks, case["finish"], random.Random(case["id"])))
            agent.step()
            calls = [call[1:] for call in agent.calls]
            got = (agent.text.split(), agent.reasoning.split(), calls, agent.finish)
            if got != wanted(case):
                wrong[case["id"], again] = (got, wanted(case))
    assert wrong == {}
