"""The OpenAI Agents SDK in its default mode, which is the Responses API over HTTP."""

import asyncio

import pytest
from agents import (
    Agent,
    OpenAIProvider,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from agents.memory import OpenAIResponsesCompactionSession
from openai import AsyncOpenAI
from pydantic import BaseModel

from dsh_core.testing import call

from .scripts import SEARCH, THOUGHT, as_text, refusals, whole


class Finding(BaseModel):
    port: int


@pytest.fixture
def run(rig, stream, monkeypatch):
    """`run(*prompts)` gives the last turn's output. `run.read` lists the files that were read."""
    set_tracing_disabled(True)  # Traces would go to OpenAI.
    monkeypatch.setenv("OPENAI_BASE_URL", f"{rig.start().url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "k")

    @function_tool
    def read(path: str) -> str:
        """Read a file."""
        run.read.append(path)
        return f"{path} says that the port is 7311."

    async def turns(prompts, output_type=None, compacts=False, **options):
        agent = Agent("reader", instructions="Be brief.", tools=[read], output_type=output_type)
        store = session = SQLiteSession("one")
        async with AsyncOpenAI() as client:
            if compacts:
                session = OpenAIResponsesCompactionSession(
                    "one",
                    store,
                    client=client,
                    compaction_mode="input",
                    should_trigger_compaction=lambda _: True,
                )
            options = options or {"session": session}
            options["run_config"] = RunConfig(model_provider=OpenAIProvider(openai_client=client))
            for prompt in prompts:
                if stream:
                    result = Runner.run_streamed(agent, prompt, **options)
                    async for _ in result.stream_events():
                        pass
                else:
                    result = await Runner.run(agent, prompt, **options)
        store.close()
        return result.final_output

    def run(*prompts, **options):
        return asyncio.run(turns(prompts, **options))

    run.read = []
    return run


def test_repairs_and_hidden_rounds_over_two_turns(rig, run):
    rig.provider.add(
        [THOUGHT, as_text("read", path="a")], [THOUGHT, call("read", path="b")], "Read."
    )
    rig.provider.add([THOUGHT, "Searching.", SEARCH], [THOUGHT, "It is 7311."])
    assert run("Read both.", "Which port?") == "It is 7311."
    assert run.read == ["a", "b"]
    requests = rig.provider.requests
    assert {request.route for request in requests} == {"/v1/responses"}
    assert requests[-1].items[: len(requests[-3].items)] == requests[-3].items
    assert refusals(rig) == []


def test_structured_output_after_a_hidden_round(rig, run):
    rig.provider.add(["Searching.", SEARCH], '{"port": 7311}')
    assert run("Which port?", output_type=Finding) == Finding(port=7311)


def test_going_on_by_response_id_after_a_restored_call(rig, run):
    rig.provider.add(
        [THOUGHT, as_text("read", path="a")], [THOUGHT, call("read", path="b")], "Read."
    )
    assert run("Read both.", auto_previous_response_id=True) == "Read."
    assert (run.read, refusals(rig)) == (["a", "b"], [])
    assert "previous_response_id" in rig.provider.requests[-1].body


@whole
def test_what_its_compaction_dropped_can_be_searched(rig, run):
    rig.provider.summaries.append("A file was read.")
    rig.provider.add([THOUGHT, call("read", path="a")], "Read.", SEARCH, "It is 7311.")
    assert run("Read it.", "Which port?", compacts=True) == "It is 7311."
    assert "7311" in rig.provider.steps[-1].items[-1]["output"]
    assert any(item.get("type") == "compaction" for item in rig.provider.steps[-1].items)
