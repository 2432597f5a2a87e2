"""The capability, with pydantic-ai's own OpenAI and Anthropic models."""

import asyncio
import json
import shutil
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    BinaryImage,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    NativeOutput,
    PromptedOutput,
    ToolOutput,
    capture_run_messages,
)
from pydantic_ai import messages as m
from pydantic_ai.capabilities import (
    AbstractCapability,
    CompactionResult,
    ModelFallback,
    ProcessHistory,
)
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, OutputTokenLimitExceeded
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from dsh_core import (
    Deny,
    Inject,
    Message,
    Reasoning,
    Show,
    Stop,
    TextDelta,
    ToolSchema,
    TurnStoppedError,
    hookimpl,
)
from dsh_core import replace as changed
from dsh_core.frontends.pydantic_ai import DshPlugins
from dsh_core.storage.database import STORE_NAME
from dsh_core.testing import call
from dsh_core.testing.provider import ABNORMAL_FINISHES, Answer
from dsh_summary_index import plugin as summary_index

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
THOUGHT = "Cause by cause. " * 60 + "So the lock is stale."


class Agents:
    def __init__(self, protocol, way, provider, contents):
        self.way, self.contents, self.read, self.notices = way, contents, [], []
        self.runner = asyncio.Runner()
        if protocol == "openai":
            via = OpenAIProvider(base_url=provider.url + "/v1", api_key="k")
            self.model = OpenAIChatModel("deepseek-test", provider=via)
        else:
            via = AnthropicProvider(base_url=provider.url, api_key="k")
            self.model = AnthropicModel("deepseek-test", provider=via, settings={"max_tokens": 999})

    def open(self, host, *more, **options):
        def read(path: str):
            self.read.append(path)
            return self.contents(path)

        plugins = DshPlugins(host, on_notice=self.notices.append)
        options = {"tools": [read], "capabilities": [*more, plugins]} | options
        self.agent = Agent(self.model, **options)

    def run(self, prompt, history=None):
        """The output and the history."""
        if self.way == "run_sync":
            result = self.agent.run_sync(prompt, message_history=history)
            return result.output, result.all_messages()
        return self.runner.run(self.arun(prompt, history))

    async def arun(self, prompt, history=None):
        if self.way == "run_stream":
            async with self.agent.run_stream(prompt, message_history=history) as result:
                return await result.get_output(), result.all_messages()
        self.events = []

        async def keep(ctx, events):
            self.events += [event async for event in events]

        handler = keep if self.way == "events" else None
        result = await self.agent.run(prompt, message_history=history, event_stream_handler=handler)
        return result.output, result.all_messages()


@pytest.fixture
def agents(request, provider, contents):
    agents = Agents(*getattr(request, "param", "openai run").split(), provider, contents)
    yield agents
    if agents.way != "run_sync":
        agents.runner.run(agents.model.client.close())
    agents.runner.close()


def ways(*names):
    return pytest.mark.parametrize("agents", names, indirect=True)


STREAMED = ["openai run_stream", "anthropic run_stream", "openai events", "anthropic events"]
every_way = ways("openai run", "anthropic run_sync", *STREAMED)
two_ways = ways("openai run", "anthropic run_stream")


def sent(provider, step=-1):
    return json.dumps(provider.steps[step].body["messages"])


def stored(history):
    return m.ModelMessagesTypeAdapter.validate_json(m.ModelMessagesTypeAdapter.dump_json(history))


def session_of(history):
    return history[-1].metadata["dsh_session"]


def signed(text):
    return Reasoning(text, replay={"signature": f"sig-{len(text)}"})


@every_way
def test_a_task_with_repair_summary_and_continuation(agents, provider, open_host, leaked):
    provider.rules.binds_history = True
    provider.add(
        [signed("First a."), "\n\n" + leaked("a")],
        [signed("Now b."), "<summary>a is fine; next b.</summary>\n", call("read", path="b")],
        *[signed(THOUGHT + "!" * n) for n in range(3)],  # More than the agent's own retries.
        "Both are fine.",
    )
    host = open_host(summaries="warm")
    agents.open(host)
    output, history = agents.run("Check them.")
    assert (output, agents.read) == ("Both are fine.", ["a", "b"])
    assert "<tool_call>" not in sent(provider)
    assert "First a." in sent(provider)
    assert "<summary>" not in sent(provider, 0)
    assert "[Action summary]\\na is fine; next b." in sent(provider, 2)
    assert sent(provider).count("[Continue after reasoning-only response]") == 3
    assert history[-1].usage.output_tokens > 0
    seen = host.find_session(session_of(history)).history
    assert (seen.turn, seen.step, seen.compactions) == (1, 6, [])


@two_ways
def test_a_stored_history_carries_on_in_a_new_process(agents, provider, open_host):
    provider.add(*([Reasoning("Next."), call("read", path=name)] for name in "abcd"), "Read.")
    host = open_host(summaries=True, shrinks=True)
    agents.open(host)
    _, history = agents.run("Read them.")
    before = provider.steps[-1].body["messages"]
    assert "[ctx-externalized]" in sent(provider)
    assert "cannot open /srv/cache/batch_a" not in sent(provider)
    assert "batch_a.json" in repr(history)
    host.close()
    provider.add(call("longtask_read", query="batch_a"), "Found.")
    agents.open(open_host(summaries=True, shrinks=True))
    output, later = agents.run("What failed in a?", stored(history))
    assert (output, session_of(later)) == ("Found.", session_of(history))
    assert provider.steps[-2].body["messages"][:6] == before[:6]
    assert "batch_a.json" in sent(provider)
    assert sent(provider).count("Your reasoning may not be available") == 1


@ways("openai events", "anthropic events")
def test_events_show_the_repaired_reply_as_it_streams(agents, provider, open_host, leaked):
    provider.add([signed("Hm."), f"Reading it now.\n{leaked('a')}"], "It is fine, all of it.")
    agents.open(open_host())
    _, history = agents.run("Go.")
    ended = [event.part for event in agents.events if isinstance(event, m.PartEndEvent)]
    assert [type(part) for part in ended] == [
        m.ThinkingPart,
        m.TextPart,
        m.ToolCallPart,
        m.TextPart,
    ]
    assert ended == [*history[1].parts, *history[-1].parts]
    assert "tool_call>" not in repr(agents.events)
    assert sum(isinstance(event, m.PartDeltaEvent) for event in agents.events) > 5


@ways("openai run_stream")
def test_run_stream_runs_a_call_restored_after_prose(agents, provider, open_host, leaked):
    provider.add(f"Reading it now.\n{leaked('a')}")
    agents.open(open_host())
    output, _ = agents.run("Go.")
    assert (output.strip(), agents.read) == ("Reading it now.", ["a"])
    # pydantic-ai ends the run there by itself, after a native call too.
    provider.add(["Reading it now.", call("read", path="b")])
    agents.open(open_host(), capabilities=[])
    output, _ = agents.run("Go.")
    assert (output, agents.read, len(provider.steps)) == ("Reading it now.", ["a", "b"], 2)


@ways("openai run", *STREAMED[:2])
def test_a_clean_run_is_the_same_as_without_the_plugins(agents, provider, open_host):
    def shape(history):
        parts = [part for message in history[1::2] for part in message.parts]
        return parts, [message.finish_reason for message in history[1::2]]

    calls = [replace_id(call("read", path=name), name) for name in "ab"]
    results = []
    for options in ({}, {"capabilities": []}):
        provider.add([signed("Hm."), *calls], [signed("Sure."), "If a < b, 😀."])
        agents.open(open_host(), **options)
        results.append((shape(agents.run("Go.")[1]), provider.steps[-1].body["messages"]))
    assert results[0] == results[1]


def replace_id(block, call_id):
    return type(block)(call_id, block.name, block.arguments)


@two_ways
def test_a_turn_never_ends_empty(agents, provider, open_host):
    provider.add(*[Reasoning(THOUGHT)] * 3)  # It is asked again twice.
    agents.open(open_host())
    assert "So the lock is stale." in agents.run("Why?")[0]


@ways("openai events", "anthropic run_stream")
def test_the_reasoning_of_a_failed_reply_becomes_a_notice(agents, provider, open_host):
    provider.add(Answer([Reasoning(THOUGHT), "Never."], cut=None, stop_after=1, ending="drop"))
    agents.open(open_host())
    with pytest.raises(AgentRunError):
        agents.run("Why?")
    assert ["So the lock is stale." in notice for notice in agents.notices] == [True]


@ways("openai run_stream")
def test_a_cancelled_stream_reaches_the_provider(agents, provider, open_host):
    provider.add(Answer(["A long answer that never ends."], stop_after=3, ending="stall"))
    agents.open(open_host())

    async def cancel():
        async with agents.agent.run_stream("Go.") as result:
            await result.cancel()
        return result.response

    response = agents.runner.run(cancel())
    assert (response.state, response.text[:4]) == ("interrupted", "A lo")
    assert provider.steps[0].left.wait(10)


@two_ways
def test_a_spin_is_answered_in_the_same_run_unless_it_was_streamed(agents, provider, open_host):
    provider.add("<summary>a</summary><summary>b</summary>", "Done.")
    agents.open(open_host(summaries=True))
    output, history = agents.run("Go.")
    if agents.way == "run_stream":
        output, _ = agents.run("Well?", history)
    assert output == "Done."
    assert "[No tool call received]" in sent(provider)


@two_ways
def test_an_output_tool_written_as_text_ends_the_run(agents, provider, open_host):
    provider.add('<tool_call>\n{"name": "final_result", "arguments": {"fine": true}}\n</tool_call>')
    agents.open(open_host(), output_type=Verdict)
    assert agents.run("Go.")[0] == Verdict(fine=True)


def test_tool_choice_none_restores_nothing(agents, provider, open_host, leaked):
    provider.add(leaked("a"))
    agents.open(open_host(), model_settings={"tool_choice": "none"})
    assert (agents.run("Go.")[0], agents.read) == (leaked("a"), [])


def test_an_agent_without_tools_is_given_none(agents, provider, open_host):
    provider.add("Yes.")
    agents.open(open_host(), tools=[])
    agents.run("Go.")
    assert "tools" not in provider.steps[0].body


def test_a_plugin_tools_error_goes_to_the_model(agents, provider, open_host):
    provider.add(*[call("longtask_read", offset="far")] * 3, "No luck.")
    agents.open(open_host())
    assert agents.run("Go.")[0] == "No luck."
    assert "wrong arguments" in sent(provider)


def test_an_output_retry_stays_in_its_turn(agents, provider, open_host):
    provider.add("Bad.", "Good.")
    host = open_host()
    agents.open(host)

    @agents.agent.output_validator
    def check(output: str):
        if output == "Bad.":
            raise ModelRetry("Try again.")
        return output

    _, history = agents.run("Go.")
    seen = host.find_session(session_of(history)).history
    assert (seen.turn, len(seen.messages)) == (1, 4)


def test_images_survive_shrinking(agents, provider, open_host, contents):
    provider.add(*(call("read", path=name) for name in "abc"), "Seen.")
    image = BinaryImage(b"pixels", media_type="image/png")
    agents.contents = lambda path: [contents(path), image]
    agents.open(open_host(shrinks=True))
    agents.run(["Look.", image])
    assert sent(provider).count("cGl4ZWxz") == 4


SUMMARIES = {
    "prompt": lambda kept: [m.ModelRequest([m.UserPromptPart("I read three files.")]), *kept],
    "part": lambda kept: [m.ModelRequest([m.CompactionPart("I read three files.")]), *kept],
}


@pytest.mark.parametrize("keep", [1, 2])
@pytest.mark.parametrize("kind", SUMMARIES)
def test_a_processor_that_compacts_is_indexed(agents, provider, open_host, kind, keep):
    def compact(history):
        return SUMMARIES[kind](history[-keep:]) if len(history) == 9 else history

    provider.add(*(call("read", path=name) for name in "abc"), "Read.")
    host = open_host()
    agents.open(host, ProcessHistory(compact))
    _, history = agents.run("Read them.")
    provider.add(call("sumidx_search", query="batch_a.json"), "Found.", "Yes.")
    _, history = agents.run("What failed in a?", history)
    assert "[sumidx]" in sent(provider, -2)
    assert "/srv/cache/batch_a.json" in provider.steps[-1].body["messages"][-1]["content"]
    _, history = agents.run("Sure?", stored(history))
    (compaction,) = host.find_session(session_of(history)).history.compactions
    assert compaction.summary == "I read three files."


@two_ways
@pytest.mark.parametrize("between_runs", [False, True])
def test_the_frameworks_own_compaction_is_indexed(agents, provider, open_host, between_runs):
    class Compacts(AbstractCapability):
        async def process_history(self, ctx, messages):
            if len(messages) == 9 and not between_runs:
                ctx.request_compaction()
            return messages

        async def compact_history(self, ctx, request):
            part = m.CompactionPart("I read three files.")
            messages = [m.ModelRequest([part]), request.messages[-1]]
            return CompactionResult(messages=messages, part=part, handler="test")

    provider.add(*(call("read", path=name) for name in "abc"), "Read.")
    host = open_host()
    agents.open(host, Compacts())
    _, history = agents.run("Read them.")
    session = session_of(history)
    if between_runs:
        history = agents.runner.run(agents.agent.compact_history(history)).all_messages()
    provider.add(call("sumidx_search", query="batch_a.json"), "Found.")
    _, history = agents.run("What failed in a?", stored(history))
    assert "[sumidx]" in sent(provider)
    assert "/srv/cache/batch_a.json" in str(provider.steps[-1].body["messages"][-3:])
    seen = host.find_session(session).history
    assert [compaction.summary for compaction in seen.compactions] == ["I read three files."]
    assert [message.text for message in seen.messages].count("I read three files.") == 1


def test_a_sliding_window_is_no_compaction_and_what_it_drops_is_found(agents, provider, open_host):
    def slide(history):
        return history if len(history) < 5 else [history[0], *history[-2:]]

    provider.add(*(call("read", path=name) for name in "abc"))
    provider.add(call("sumidx_search", query="batch_a.json"), "Found.")
    agents.open(open_host(), ProcessHistory(slide))
    agents.run("Read them.")
    assert "[sumidx] " not in sent(provider, -2)
    assert "/srv/cache/batch_a.json" in provider.steps[-1].body["messages"][-1]["content"]


def test_the_frameworks_own_stream_of_events_carries_a_whole_tool_loop(
    agents, provider, open_host, leaked
):
    provider.add(f"Reading.\n{leaked('a')}", "Fine.")
    agents.open(open_host())

    async def last_event():
        async with agents.agent.run_stream_events("Go.") as events:
            return [event async for event in events][-1]

    assert (agents.runner.run(last_event()).result.output, agents.read) == ("Fine.", ["a"])


def test_a_fallback_model_takes_over_the_step(agents, provider, open_host, leaked):
    def fail(messages, info):
        raise ModelHTTPError(503, "down")

    provider.add(leaked("a"), "Fine.")
    agents.open(open_host(), ModelFallback(agents.model))
    result = agents.runner.run(agents.agent.run("Go.", model=FunctionModel(fail)))
    assert (result.output, agents.read) == ("Fine.", ["a"])


def test_a_run_that_waits_for_approval_goes_on_in_its_session(agents, provider, open_host):
    provider.add(["<summary>Removing it.</summary>", call("remove")], "Removed.")
    agents.open(open_host(summaries=True), output_type=[str, DeferredToolRequests])

    @agents.agent.tool_plain(requires_approval=True)
    def remove():
        return "Gone."

    waiting, history = agents.run("Go.")
    answers = DeferredToolResults(approvals={waiting.approvals[0].tool_call_id: True})
    run = agents.agent.run(message_history=stored(history), deferred_tool_results=answers)
    assert session_of(agents.runner.run(run).all_messages()) == session_of(history)
    assert "[Action summary]\\nRemoving it." in sent(provider)


def test_what_a_processor_redacts_does_not_come_back_in_a_stub(agents, provider, open_host):
    def redact(history):
        def part(old):
            return replace(old, content="[gone]") if isinstance(old, m.ToolReturnPart) else old

        return [replace(old, parts=list(map(part, old.parts))) for old in history[:-1]] + history[
            -1:
        ]

    provider.add(*(call("read", path=name) for name in "abc"), "Read.")
    agents.open(open_host(shrinks=True), ProcessHistory(redact))
    agents.run("Read them.")
    results = [x["content"] for x in provider.steps[-1].body["messages"] if x["role"] == "tool"]
    assert results[:2] == ["[gone]", "[gone]"]


def test_branches_share_their_past_and_nothing_else(agents, provider, open_host):
    provider.add(*(call("read", path=name) for name in "abc"), "Read.")
    agents.open(open_host(shrinks=True))
    _, trunk = agents.run("Read them.")
    provider.add(*(call("read", path=name) for name in "xyz"), "Read.")
    _, first = agents.run("Read mine.", trunk)
    provider.add([call("longtask_read", query=f"batch_{name}") for name in "ax"], "Found.", "Yes.")
    _, second = agents.run("Search.", trunk)
    shared, other = (x["content"] for x in provider.steps[-1].body["messages"][-2:])
    assert "/srv/cache/batch_a.json" in shared
    assert "/srv/cache/batch_x.json" not in other
    assert session_of(first) == session_of(trunk) != session_of(second)
    assert session_of(agents.run("Sure?", second)[1]) == session_of(second)


def test_runs_at_once_on_one_history_get_a_session_each(agents, provider, open_host):
    provider.add("Hello.", *[Answer(["Yes."], wait=0.05)] * 3)
    host = open_host()
    agents.open(host)
    _, trunk = agents.run("Hi.")

    async def ask(n):
        agents.open(host)
        return await agents.arun(f"Ask {n}.", trunk)

    async def at_once():
        return await asyncio.gather(*map(ask, range(3)))

    for n, (_, history) in enumerate(agents.runner.run(at_once())):
        texts = [
            message.text for message in host.find_session(session_of(history)).history.messages
        ]
        assert texts == ["Hi.", "Hello.", f"Ask {n}.", "Yes."]


def test_a_failed_run_can_be_repeated_or_resumed(agents, provider, open_host):
    provider.add("Hello.", call("read", path="a"), Answer(status=401), "Resumed.", "Repeated.")
    host = open_host()
    agents.open(host)
    _, trunk = agents.run("Hi.")
    with capture_run_messages() as so_far, pytest.raises(AgentRunError):
        agents.runner.run(agents.arun("Read a.", trunk), context=copy_context())
    _, resumed = agents.run(None, so_far)
    _, repeated = agents.run("Read a.", trunk)
    assert session_of(resumed) == session_of(trunk)
    assert len(host.find_session(session_of(resumed)).history.messages) == 6
    assert len(host.find_session(session_of(repeated)).history.messages) == 4


def test_parts_that_plugins_cannot_read_stay_in_a_repaired_reply(open_host, leaked):
    native = [
        m.ThinkingPart("", id="rs_1", signature="opaque", provider_name="function"),
        m.NativeToolCallPart("web_search", {"query": "a"}, "n1"),
        m.NativeToolReturnPart("web_search", "Nothing.", "n1"),
    ]
    replies = iter([[*native, m.TextPart(leaked("a"))], [m.TextPart("Done.")]])
    model = FunctionModel(lambda messages, info: m.ModelResponse(next(replies)))

    def read(path: str):
        return "Fine."

    agent = Agent(model, tools=[read], capabilities=[DshPlugins(open_host())])
    *kept, restored = asyncio.run(agent.run("Go.")).all_messages()[1].parts
    assert (kept, restored.args_as_dict()) == (native, {"path": "a"})


@two_ways
@pytest.mark.parametrize("place", ["system_prompt", "instructions"])
def test_a_copy_of_the_system_prompt_is_no_call(agents, provider, open_host, leaked, place):
    provider.add(leaked("a"))
    agents.open(open_host(), **{place: f"Write calls so:\n{leaked('a')}"})
    assert agents.run("Repeat it.")[0] == leaked("a")
    assert agents.read == []


@ways("openai run", "openai events")
@pytest.mark.parametrize("mode", [NativeOutput, PromptedOutput])
def test_structured_output_that_looks_like_a_call_is_the_output(agents, provider, open_host, mode):
    class Plan(BaseModel):
        name: str
        arguments: dict[str, str]

    plan = Plan(name="read", arguments={"path": "a"})
    provider.add(plan.model_dump_json())
    agents.open(open_host(), output_type=mode(Plan))
    assert agents.run("Plan a step.")[0] == plan
    assert agents.read == []


def test_a_filtered_reply_runs_no_call(agents, provider, open_host, leaked):
    def filtered(messages, info):
        return m.ModelResponse([m.TextPart(leaked("a"))], finish_reason="content_filter")

    agents.model, model = FunctionModel(filtered), agents.model
    agents.open(open_host())
    agents.model = model
    assert agents.run("Go.")[0] == leaked("a")
    assert agents.read == []


def plugin(**hooks):
    """A plugin of these functions, as the argument for `open_host`."""
    marked = {name: staticmethod(hookimpl(hook)) for name, hook in hooks.items()}
    return {"plugins": {"test": type("Plugin", (), marked)()}}


class Verdict(BaseModel):
    fine: bool


def test_a_session_that_an_earlier_release_stored_goes_on(agents, provider, open_host, dsh_home):
    folder = Path(__file__).with_name("stored_by_0.1.0")
    dsh_home.mkdir(parents=True)
    shutil.copy(folder / "store.sqlite3", dsh_home / STORE_NAME)
    history = m.ModelMessagesTypeAdapter.validate_json((folder / "history.json").read_bytes())
    provider.add(call("sumidx_search", query="batch_a.json"), "Found.")
    host = open_host()
    agents.open(host)
    _, later = agents.run("What failed in a?", history)
    assert session_of(later) == session_of(history)
    assert "/srv/batch_a.json" not in sent(provider, 0)
    assert "/srv/batch_a.json" in provider.steps[-1].body["messages"][-1]["content"]
    seen = host.find_session(session_of(later)).history
    assert (seen.turn, seen.compactions) == (2, [])
    results = [event.message.text for event in seen.events if event.type == "tool/result"]
    assert len(results) == len(set(results)) == 4


@two_ways
def test_system_prompts_and_instructions_can_be_edited(agents, provider, open_host):
    def llm_request(request):
        prompt, instructions, question = request.messages
        added = [Message.of("system", "Added."), Message.of("user", "An example.")]
        edits = [prompt.with_text("Be kind."), instructions.with_text("Use French.")]
        return changed(request, messages=(*edits, *added, question))

    provider.add("Oui.")
    host = open_host(**plugin(llm_request=llm_request))
    agents.open(host, system_prompt="Be rude.", instructions="Use Latin.")
    _, history = agents.run("Well?")
    body = provider.steps[0].body
    text = json.dumps([body.get("system"), body["messages"]])
    order = ["Be kind.", "Use French.", "Added.", "An example.", "Well?"]
    assert sorted(order, key=text.index) == order
    assert "Be rude." not in text
    assert "Use Latin." not in text
    assert [part.content for part in history[0].parts][:2] == ["Be rude.", "Well?"]


def test_whole_exchanges_can_be_added_and_moved(agents, provider, open_host):
    def llm_request(request):
        example = [
            Message.of("user", "Example."),
            Message((replace_id(call("read", path="x"), "x1"),), role="assistant"),
            Message.of("tool", "Example result.", tool_call_id="x1"),
        ]
        *past, question = request.messages
        return changed(request, messages=(*example, *past[2:], *past[:2], question))

    provider.add("A.", "B.", "C.")
    agents.open(open_host(**plugin(llm_request=llm_request)))
    history = None
    for prompt in ("One?", "Two?", "Three?"):
        _, history = agents.run(prompt, history)
    contents = [message["content"] for message in provider.steps[-1].body["messages"]]
    assert contents == ["Example.", None, "Example result.", "Two?", "B.", "One?", "A.", "Three?"]
    assert len(history) == 6


def test_tools_can_be_reworded_and_added(agents, provider, open_host):
    def llm_request(request):
        (read,) = request.tools
        return changed(request, tools=(changed(read, description="Slow."), ToolSchema("wait")))

    provider.add(call("read", path="a"), "Read.")
    agents.open(open_host(**plugin(llm_request=llm_request)))
    agents.run("Go.")
    described = [(tool["name"], tool["description"]) for tool in provider.steps[0].tools]
    assert (described, agents.read) == ([("read", "Slow."), ("wait", "")], ["a"])


@two_ways
@pytest.mark.parametrize("name", ["read", "unknown"])
def test_denials_spend_no_retries(agents, provider, open_host, name):
    provider.add(*[call(name, wrong="arguments")] * 4, "I give up.")
    agents.open(open_host(**plugin(tool_call=lambda call: Deny("Not today."))))
    assert agents.run("Go.")[0] == "I give up."
    assert (sent(provider).count("Not today."), agents.read) == (4, [])


def test_a_denied_output_is_not_the_runs_output(agents, provider, open_host):
    def tool_call(call):
        return Deny("Look again.") if "false" in call.arguments else None

    wrong = call("final_result", fine=False)
    provider.add(*[wrong] * 3, [wrong, call("read", path="a")], call("final_result", fine=True))
    agents.open(open_host(**plugin(tool_call=tool_call)), output_type=Verdict)
    assert agents.run("Go.")[0] == Verdict(fine=True)
    assert sent(provider).count("Look again.") == 4


def test_a_denial_holds_in_a_run_that_resumes_from_the_reply(agents, provider, open_host):
    provider.add(call("read", path="a"), "Denied.", "Still denied.")
    agents.open(open_host(**plugin(tool_call=lambda call: Deny("Not today."))))
    _, history = agents.run("Go.")
    assert agents.run(None, stored(history[:2]))[0] == "Still denied."
    assert (sent(provider).count("Not today."), agents.read) == (1, [])


def test_a_denied_call_asks_for_no_approval(agents, provider, open_host):
    provider.add(call("remove"), "I may not.")
    host = open_host(**plugin(tool_call=lambda call: Deny("Not today.")))
    agents.open(host, output_type=[str, DeferredToolRequests])
    agents.agent.tool_plain(name="remove", requires_approval=True)(lambda: "Gone.")
    assert agents.run("Go.")[0] == "I may not."


@two_ways
def test_retry_prompts_are_edited_too_and_stay_so(agents, provider, open_host):
    def refuse(path):
        raise ModelRetry("The key hunter2 is wrong.")

    def tool_result(result):
        return result.text.replace("hunter2", "[key]")

    provider.add(call("read", path="a"), "It failed.", "Yes.", "Yes.")
    agents.contents = refuse
    agents.open(open_host(**plugin(tool_result=tool_result)))
    _, history = agents.run("Go.")
    for _ in ("in the session", "in a branch"):
        agents.run("Sure?", stored(history))
    for step in range(1, 4):
        assert "The key [key] is wrong." in sent(provider, step)
        assert "hunter2" not in sent(provider, step)


def test_an_edit_holds_when_another_capability_copies_the_request(agents, provider, open_host):
    class Copies(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            return replace(request_context, messages=stored(request_context.messages))

    provider.add(call("read", path="a"), "Read.")
    plugins = DshPlugins(open_host(**plugin(tool_result=lambda result: "[withheld]")))
    agents.open(plugins.host, capabilities=[plugins, Copies()])
    agents.run("Go.")
    assert provider.steps[-1].body["messages"][-1]["content"] == "[withheld]"


def test_what_changes_for_one_request_only_begins_no_branch(agents, provider, open_host):
    class Stamps(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            *past, last = request_context.messages
            note = m.UserPromptPart(f"Note {len(past)}.")
            messages = [*past, replace(last, parts=[*last.parts, note])]
            return replace(request_context, messages=messages)

    provider.add(call("read", path="a"), "Read.", "Yes.")
    host = open_host(plugins={})
    agents.open(host, Stamps())
    agents.contents = lambda path: "Fine."
    _, first = agents.run("Go.")
    _, second = agents.run("Sure?", first)
    assert session_of(first) == session_of(second)
    seen = host.find_session(session_of(second)).history
    texts = [message.text for message in seen.messages]
    assert texts == ["Go.", "", "Fine.", "Read.", "Sure?", "Note 4.", "Yes."]


def test_a_summary_of_the_shared_past_does_not_open_the_other_branch(agents, provider, open_host):
    def compact(history):
        return SUMMARIES["prompt"](history[-1:]) if "Hello." in repr(history) else history

    provider.add("Hello.", call("read", path="x"), "Read.")
    agents.open(open_host())
    _, trunk = agents.run("Hi.")
    agents.run("Read mine.", trunk)
    provider.add(call("sumidx_search", query="batch_x.json"), "Nothing.")
    agents.open(open_host(), ProcessHistory(compact))
    agents.run("Search.", trunk)
    assert "I read three files." in sent(provider)
    assert "/srv/cache/batch_x.json" not in sent(provider)


@two_ways
def test_a_retry_injects_nothing_twice(agents, provider, open_host):
    provider.rules.tool_cap = 1
    provider.add("Yes.")
    hints = plugin(agent_pre_step=lambda step: [Inject("A hint.")])["plugins"]
    host = open_host(plugins=hints | {"summary-index": summary_index})
    agents.open(host)
    _, history = agents.run("Go.")
    refused, _ = provider.requests
    provider.requests.remove(refused)
    assert refused.rejected
    assert sent(provider).count("A hint.") == repr(history).count("A hint.") == 1


@ways("openai run", "anthropic events")
def test_a_stop_raises_where_the_output_is_not_text(agents, provider, open_host):
    provider.add(call("final_result", fine=True))
    agents.open(open_host(**plugin(tool_call=lambda call: Stop("Enough."))), output_type=Verdict)
    with pytest.raises(TurnStoppedError, match="Enough"):
        agents.run("Go.")


@two_ways
def test_a_stop_at_the_reply_is_the_end_of_the_output(agents, provider, open_host):
    provider.add(["Reading.", call("read", path="a")])
    agents.open(open_host(**plugin(tool_call=lambda call: Stop("Enough."))))
    output, history = agents.run("Go.")
    assert (output.split(), agents.read) == (["Reading.", "Enough."], [])
    assert history[-1].tool_calls == []


def test_a_notice_is_in_the_history_that_the_run_returns(agents, provider, open_host):
    provider.add("Yes.")
    agents.open(open_host(**plugin(agent_pre_step=lambda step: [Show("Mind the gap.")])))
    result = agents.runner.run(agents.agent.run("Go."))
    assert (result.output, result.response.text) == ("Yes.", "Yes.")
    assert "Mind the gap." in repr(result.new_messages()[-1])
    assert agents.notices == ["Mind the gap."]


def test_an_output_tool_wins_a_clash_of_names(agents, provider, open_host):
    provider.add(call("sumidx_search", fine=True))
    agents.open(open_host(), output_type=ToolOutput(Verdict, name="sumidx_search"))
    assert agents.run("Go.")[0] == Verdict(fine=True)


@ways(*STREAMED)
def test_a_stop_in_a_stage_hangs_up_and_leaves_a_whole_reply(agents, provider, open_host):
    class Stops:
        order = 500
        held = 0

        def feed(self, chunk):
            return [chunk, Stop("Enough.")] if isinstance(chunk, TextDelta) else None

    provider.add(Answer(["Well then, a long story."], stop_after=2, ending="stall"))
    agents.open(open_host(**plugin(llm_stream=lambda request: [Stops()])))
    output, history = agents.run("Go.")
    assert (output, history[-1].state) == ("Well\n\nEnough.", "complete")
    assert provider.steps[0].left.wait(10)


@ways("openai run", "openai events", "anthropic run", "anthropic events")
def test_no_call_runs_after_any_abnormal_finish(agents, provider, open_host):
    agents.open(open_host(plugins={}))
    for finish in ABNORMAL_FINISHES[agents.model.system]:
        provider.add(Answer(["Reading.", call("read", path=finish)], finish=finish))
        with suppress(AgentRunError):
            agents.run("Go.")
    assert (agents.read, len(provider.replies)) == ([], 0)


def test_a_reply_that_is_one_cut_call_ends_the_turn_at_the_limit(agents, provider, open_host):
    def session_event(event):
        ends.extend([event.data["reason"]["kind"]] if event.type == "turn/end" else [])

    ends = []
    provider.add(Answer([call("read", path="a")], finish="max-tokens"))
    agents.open(open_host(**plugin(session_event=session_event)))
    with pytest.raises(OutputTokenLimitExceeded):
        agents.run("Go.")
    assert (ends, agents.read) == (["max-tokens"], [])


def test_edits_hold_for_the_frameworks_summarizer_and_after_it(agents, provider, open_host):
    class Compacts(AbstractCapability):
        async def process_history(self, ctx, messages):
            if len(messages) == 5:
                ctx.request_compaction()
            return messages

        async def compact_history(self, ctx, request):
            summarized.append(repr(request.messages))
            part = m.CompactionPart("I read a file.")
            messages = [m.ModelRequest([part]), *request.messages[-2:]]
            return CompactionResult(messages=messages, part=part, handler="test")

    summarized = []
    provider.add(call("read", path="a"), call("read", path="b"), "Read.", "Yes.")
    agents.contents = lambda path: f"hunter2 is in {path}"
    host = open_host(
        **plugin(
            tool_result=lambda result: result.text.replace("hunter2", "[key]"),
            agent_pre_step=lambda step: [Inject(f"Hint {step.turn}.{step.step}")],
        )
    )
    agents.open(host, Compacts())
    _, history = agents.run("Go.")
    agents.open(host)
    _, later = agents.run("Sure?", history)
    assert "[key] is in a" in summarized[0]
    assert "hunter2" not in str([summarized, [step.raw for step in provider.steps]])
    assert [sent(provider, step).count("Hint 1.3") for step in (2, 3)] == [1, 1]
    assert session_of(later) == session_of(history)
    assert len(host.find_session(session_of(later)).history.compactions) == 1


def test_a_stop_before_the_request_is_in_the_history_too(agents, provider, open_host):
    agents.open(open_host(**plugin(agent_pre_step=lambda step: [Stop("Enough.")])))
    with capture_run_messages() as so_far, pytest.raises(TurnStoppedError, match="Enough"):
        agents.runner.run(agents.arun("Go."), context=copy_context())
    assert repr(so_far).count("Enough.") == 1
    assert (provider.steps, agents.notices) == ([], [])
