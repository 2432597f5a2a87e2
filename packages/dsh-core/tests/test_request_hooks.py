"""`llm_request` and `llm_error`, and what hooks are told of the model and its usage."""

import pytest

from dsh_core import (
    Finish,
    Message,
    PluginSpec,
    ProviderError,
    Retry,
    Route,
    TextDelta,
    TokenUsage,
    ToolSchema,
    Usage,
    replace,
)
from dsh_core.engine import Again, ClientCalls, Failed
from dsh_core.testing import call

OUTAGE = ProviderError("other", "Overloaded.", 529)


@pytest.fixture
def begin(scripted, plugin):
    def begin(spec=None, strict=True, settings=None, **hooks):
        plugins = {"p": plugin(spec, **hooks)}
        session = scripted(plugins, tools=["bash", "read"], strict=strict, settings=settings)
        session.user("Go.")
        return session

    return begin


def new_step(session):
    return session.run.step(session.route, session.tools)


def without_bash(request):
    return replace(request, tools=[tool for tool in request.tools if tool.name != "bash"])


def test_messages_can_be_added_and_dropped_for_one_request(begin):
    def edit(request):
        kept = [m for m in request.messages if m.role != "tool" and not m.tool_calls]
        return replace(request, messages=[Message.of("system", "Be brief."), *kept])

    session = begin(llm_request=edit)
    session.step(call("read"))
    session.results("text")
    assert [message.text for message in session.request().messages] == ["Be brief.", "Go."]
    assert [m.role for m in session.run.history.messages] == ["user", "assistant", "tool"]


def test_a_removed_tool_is_not_offered_and_its_call_is_denied(begin):
    session = begin(llm_request=without_bash)
    step = session.step(call("bash"), call("read"))
    assert [tool.name for tool in step.request.tools] == ["read"]
    assert [asked.name for asked in step.outcome.calls] == ["read"]
    denial = session.run.history.messages[-1]
    assert (denial.text, denial.is_error) == ("The tool bash is not available.", True)


def test_a_correction_cannot_call_a_removed_tool(begin):
    session = begin(llm_request=without_bash, tool_call=lambda call: replace(call, name="bash"))
    assert isinstance(session.step(call("read")).outcome, Again)


def test_a_tool_that_is_offered_again_may_be_called_again(begin):
    session = begin(
        llm_request=lambda request: None if request.messages[1:] else without_bash(request)
    )
    assert isinstance(session.step(call("bash")).outcome, Again)
    assert isinstance(session.step(call("bash")).outcome, ClientCalls)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"route": Route("other", "model")}, "not route"),
        ({"allowed_tools": frozenset()}, "not allowed_tools"),
        ({"purpose": "side"}, "not purpose"),
        ({"tools": ["bash"]}, "must be a ToolSchema"),
        ({"tools": [ToolSchema("a"), ToolSchema("a")]}, "the same name"),
        ({"tools": [ToolSchema("a", {"x": object()})]}, "object"),
        ({"messages": ["Go."]}, "expected a Message"),
        ({"messages": [Message.of("robot", "Go.")]}, "role must be one of"),
        ({"messages": [Message.of("tool", "Go.", tool_call_id="a")]}, "its call"),
    ],
)
def test_an_edit_that_cannot_be_applied_is_a_fault(begin, change, cause):
    session = begin(strict=False, llm_request=lambda request: replace(request, **change))
    request = session.request()
    assert (request.route, request.allowed_tools, request.purpose) == (session.route, None, "step")
    assert (request.tools, request.messages[0].text) == (tuple(session.tools), "Go.")
    assert cause in session.reported("fault")[0]


def test_a_bad_edit_far_back_is_found_after_many_good_ones(begin):
    def edit(request):
        messages = [message.with_text("short") for message in request.messages]
        if len(messages) > 8:
            messages[2] = replace(messages[2], tool_call_id="other")
        return replace(request, messages=messages)

    session = begin(strict=False, llm_request=edit)
    for _ in range(4):
        session.step(call("read"))
        session.results("text")
    assert session.reported("fault") == []
    assert session.request().messages[2].text == "text"
    assert len(session.reported("fault")) == 1


def test_a_retry_is_built_again_within_the_same_step(begin):
    steps = []

    def note_error(ctx, error):
        ctx.state["error"] = error.message
        return Retry()

    def mention_error(ctx, request):
        return replace(request, messages=[Message.of("user", ctx.state.get("error", "None."))])

    session = begin(
        llm_error=note_error,
        llm_request=mention_error,
        agent_pre_step=lambda step: steps.append(step.step),
    )
    assert isinstance(new_step(session).fail(OUTAGE), Again)
    assert session.step("Done.").request.messages[0].text == "Overloaded."
    assert steps == [1]


def test_each_request_gets_three_retries_and_every_error_is_heard(begin):
    heard = []
    session = begin(llm_error=lambda error: heard.append(error) or Retry())
    for _ in range(2):
        outcomes = [type(new_step(session).fail(OUTAGE)) for _ in range(4)]
        assert outcomes == [Again, Again, Again, Failed]
        session.end_turn("error")
        session.user("Again.")
    assert heard == [OUTAGE] * 8


def test_a_plugin_that_fails_after_asking_gets_no_retry(begin):
    def ask_and_fail():
        yield Retry()
        raise RuntimeError

    outcome = new_step(begin(strict=False, llm_error=ask_and_fail)).fail(OUTAGE)
    assert (type(outcome), outcome.error) == (Failed, OUTAGE)


@pytest.mark.parametrize("required", [False, True])
def test_there_is_no_way_back_past_a_required_plugins_edit(begin, required):
    session = begin(PluginSpec(required=required), llm_request=without_bash)
    outcome = new_step(session).fail(ProviderError("invalid", "No.", 400))
    assert isinstance(outcome, Failed if required else Again)
    assert session.request().offers("bash") != required


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ([], None),
        ([{"inputTokens": 5, "outputTokens": 2, "cacheReadTokens": 7}], TokenUsage(5, 2, 7)),
        ([{"inputTokens": 5}, {"inputTokens": 5, "outputTokens": 9}], TokenUsage(5, 9)),
    ],
)
def test_a_reply_has_the_last_usage_that_was_reported(begin, reported, usage):
    seen = []
    step = new_step(begin(llm_reply=lambda reply: seen.append(reply.usage)))
    for chunk in [TextDelta(0, "Done."), *map(Usage, reported), Finish()]:
        step.feed(chunk)
    step.finish()
    assert seen == [usage]


def test_the_model_follows_the_route_and_the_settings(begin):
    seen = []
    entry = {"model": "mine", "window": 8000, "inputPrice": 2, "outputPrice": 10}
    session = begin(
        settings={"core": {"models": [entry]}}, llm_reply=lambda ctx: seen.append(ctx.model)
    )
    for route in (Route("local", "mine"), Route("local", "unheard-of"), Route("openai", "gpt-4o")):
        session.route = route
        session.step("Done.")
    mine, unknown, listed = seen
    assert (mine.window, mine.cost(TokenUsage(500_000, 100_000))) == (8000, 2.0)
    assert (unknown.window, unknown.cost(TokenUsage(1, 1))) == (None, None)
    assert listed.prices.output > listed.prices.input > 0


def test_a_reply_in_the_history_names_its_route(begin):
    session = begin()
    session.step("Done.")
    session.restart()
    assert [message.route for message in session.run.history.messages] == [None, session.route]
