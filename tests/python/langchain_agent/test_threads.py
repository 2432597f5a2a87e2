"""Checkpoints, time travel, interrupts, summaries and parallel threads."""

import asyncio
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage, messages_from_dict, messages_to_dict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from dsh_core import Deny, Host, Inject, hookimpl
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

IN_ANOTHER_PROCESS = """
import sys
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from dsh_core.frontends.langchain import DshPlugins

def read(path: str) -> str:
    "Read a file."

with SqliteSaver.from_conn_string(sys.argv[2]) as saver:
    model = ChatOpenAI(model="m", base_url=sys.argv[1], api_key="k")
    agent = create_agent(model, [read], middleware=[DshPlugins()], checkpointer=saver)
    agent.invoke({"messages": "Second."}, {"configurable": {"thread_id": "1"}})
"""


class Diary:
    """Tells the model every prompt that it has heard of, which shows whose past a session has."""

    @hookimpl
    def session_event(self, ctx, event):
        if event.type == "user/message" and not event.message.plugin:
            ctx.records.append("prompt", event.message.text)

    @hookimpl
    def agent_pre_step(self, ctx):
        return Inject("Heard: " + " ".join(ctx.records.read("prompt")))


def heard(provider):
    return provider.steps[-1].body["messages"][-1]["content"].removeprefix("Heard: ")


def sessions(host):
    return len(host.store.sessions.recent())


def search(query):
    return call("sumidx_search", query=query)


def summarizer(keep):
    writer = FakeListChatModel(responses=["Files were read."])
    return SummarizationMiddleware(writer, trigger=("messages", 8), keep=("messages", keep))


def test_a_thread_moves_between_processes(provider, agent, open_host, tmp_path):
    provider.add(search("here"), "One.", search("there"), "Two.", "Three.")
    host = open_host()
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        client = agent(host, checkpointer=saver)
        client.ask("First.")
        command = [sys.executable, "-c", IN_ANOTHER_PROCESS, provider.url + "/v1"]
        subprocess.run([*command, tmp_path / "threads.db"], check=True)
        assert client.answer("Third.") == "Three."
    calls = [c["input"]["query"] for entry in provider.steps[-1].history for c in entry.calls]
    assert calls == ["here", "there"]
    assert sessions(host) == 1


def test_a_thread_goes_on_where_its_session_is_missing(provider, agent, open_host, tmp_path):
    provider.add([search("x"), call("read", path="a")], "One.", "Two.")
    client = agent(open_host())
    client.ask("First.")
    with Host(home=tmp_path / "elsewhere", strict=True) as host:
        assert agent(host, checkpointer=client.graph.checkpointer).answer("Second.") == "Two."


def test_time_travel_has_the_past_and_nothing_later(provider, agent, open_host):
    provider.script = lambda request: "Done."
    client = agent(open_host(plugins={"diary": Diary()}))
    checkpoints = []
    for prompt in "ABC":
        client.ask(prompt)
        checkpoints.append(client.graph.get_state({"configurable": {"thread_id": "1"}}).config)
    client.ask("X", checkpoint_id=checkpoints[0]["configurable"]["checkpoint_id"])
    assert heard(provider) == "A X"
    client.ask("Y")
    assert heard(provider) == "A X Y"
    client.ask("D", checkpoint_id=checkpoints[2]["configurable"]["checkpoint_id"])
    assert heard(provider) == "A B C D"


def test_a_replay_from_within_a_turn_sends_the_same_request(provider, agent, open_host):
    provider.add(search("x"), call("read", path="a"), call("read", path="b"), "One.", "Other.")
    client = agent(open_host())
    client.ask("Go.")
    states = client.graph.get_state_history({"configurable": {"thread_id": "1"}})
    earlier = next(state for state in states if len(state.values["messages"]) == 3)
    assert client.answer(None, checkpoint_id=earlier.config["configurable"]["checkpoint_id"]) == (
        "Other."
    )
    assert provider.steps[-1].body == provider.steps[2].body


def test_a_list_of_messages_needs_no_checkpointer(provider, agent, open_host):
    provider.add("Done.", Answer(status=401), "Done.", "Done.")
    client = agent(open_host(plugins={"diary": Diary()}), checkpointer=None)
    stored = json.dumps(messages_to_dict(client.ask("A")["messages"]))

    def after_the_stored(prompt):
        client.ask({"messages": [*messages_from_dict(json.loads(stored)), HumanMessage(prompt)]})
        return heard(provider)

    with pytest.raises(Exception, match="401"):
        after_the_stored("secret")
    assert [after_the_stored("B"), after_the_stored("C")] == ["A B", "A C"]


def test_a_retry_by_other_middleware_stays_in_its_session(provider, agent, open_host):
    provider.add("One.", Answer(status=503), "Two.")
    host = open_host()
    client = agent(host, before=[ModelRetryMiddleware(initial_delay=0)])
    assert [client.answer("A"), client.answer("B"), sessions(host)] == ["One.", "Two.", 1]


@pytest.mark.parametrize("how", ["threads", "tasks"])
def test_parallel_threads_never_mix(provider, agent, open_host, how):
    provider.script = lambda request: Answer(["Done."], wait=0.02)
    client = agent(open_host(plugins={"diary": Diary()}))
    opening = client.ask("Hello", "shared")["messages"]
    names = [f"user{number}" for number in range(8)]

    def turns(name):
        start = opening if name < "user4" else [HumanMessage("Hello")]
        inputs = ([*start, HumanMessage(name)], [HumanMessage(name)])
        return [({"messages": new}, {"configurable": {"thread_id": name}}) for new in inputs]

    async def converse(name):
        for arguments in turns(name):
            await client.graph.ainvoke(*arguments)

    async def all_at_once():
        await asyncio.gather(*map(converse, names))

    if how == "tasks":
        asyncio.run(all_at_once())
    else:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: [client.graph.invoke(*a) for a in turns(name)], names))
    told = sorted(step.body["messages"][-1]["content"] for step in provider.steps[1:])
    assert told == sorted("Heard: Hello" + f" {name}" * times for name in names for times in (1, 2))
    assert all(len(set(re.findall(rb"user\d", step.raw))) == 1 for step in provider.steps[1:])


def test_a_cancelled_call_leaves_its_session_free(provider, agent, open_host):
    provider.add("One.", Answer(["Never."], wait=5), "Two.")
    host = open_host()
    client = agent(host)
    client.ask("A")
    thread = {"configurable": {"thread_id": "1"}}

    async def cancelled():
        task = asyncio.create_task(client.graph.ainvoke({"messages": "B"}, thread))
        while len(provider.steps) < 2:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancelled())
    assert [client.answer("C"), sessions(host)] == ["Two.", 1]


@pytest.mark.parametrize(
    ("decision", "read"),
    [
        ({"type": "approve"}, ["a"]),
        ({"type": "reject"}, []),
        ({"type": "edit", "edited_action": {"name": "read", "args": {"path": "b"}}}, ["b"]),
    ],
)
def test_a_person_is_asked_only_about_calls_that_may_run(
    provider, agent, open_host, decision, read
):
    class Veto:
        @hookimpl
        def tool_call(self, call):
            return Deny("Not that one.") if "secret" in call.arguments else None

    provider.add([call("read", path="secret"), call("read", path="a")], "Done.")
    review = [HumanInTheLoopMiddleware({"read": True})]
    first = agent(open_host(plugins={"veto": Veto()}), before=review)
    (interrupt,) = first.ask("Go.")["__interrupt__"]
    assert [action["args"] for action in interrupt.value["action_requests"]] == [{"path": "a"}]
    host = open_host(plugins={"veto": Veto()})
    later = agent(host, before=review, checkpointer=first.graph.checkpointer)
    assert later.answer(Command(resume={"decisions": [decision]})) == "Done."
    assert (later.read, sessions(host)) == (read, 1)
    assert b"Not that one." in provider.steps[-1].raw


@pytest.mark.parametrize("keep", [1, 4])
def test_what_langchain_summarized_gets_a_card_and_stays_searchable(
    provider, agent, open_host, keep
):
    provider.add(*[call("read", path=name) for name in "abc"], "Read.")
    provider.add(search("batch_a.json"), "Found.")
    host = open_host()
    client = agent(host, before=[summarizer(keep)], system_prompt="Be brief.")
    client.ask("Read them.")
    assert client.answer("Which failed?") == "Found."
    *_, before, after = (step.raw.decode() for step in provider.steps)
    assert "Files were read." in before
    assert "[sumidx]" in before
    assert "line 99 of a" not in before
    assert "ERROR cannot open /srv/cache/batch_a.json" in after
    assert sessions(host) == 1


def test_a_summary_cannot_bring_back_what_a_plugin_took_out(provider, agent, model, open_host):
    class Redactor:
        @hookimpl
        def tool_result(self, result):
            return "Checked. " + result.text.replace("/srv/cache", "[path]")

    provider.add(*[call("read", path=name) for name in "abcd"], "A summary.", "Read.")
    summary = SummarizationMiddleware(model(), trigger=("messages", 8), keep=("messages", 4))
    client = agent(open_host(plugins={"redactor": Redactor()}), before=[summary])
    assert client.answer("Read them.") == "Read."
    assert b"[path]" in provider.steps[-2].raw
    assert not any(b"/srv/cache" in step.raw for step in provider.steps)
    assert not any(b"Checked. Checked." in step.raw for step in provider.steps)
