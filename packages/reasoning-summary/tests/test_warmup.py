import pytest

from dsh_core import Message, Route, ToolSchema
from dsh_core.engine import Run
from dsh_core.testing import call, reply_chunks
from dsh_reasoning_summary import texts

READ = call("read")
A, B, C, D = (Route("test", name) for name in "abcd")


def selecting(*routes):
    return [{"provider": route.provider, "model": route.model} for route in routes]


def relays(messages):
    return [m.text.split("\n")[1] for m in messages if m.text.startswith("[Action summary]")]


def test_the_first_tool_step_is_left_alone(begin, tool_step):
    session = begin()
    assert not tool_step(session)
    assert session.reported("inject") == []
    assert tool_step(session)
    assert session.reported("inject") == [texts.INSTRUCTION]


def test_a_direct_answer_does_not_warm(begin, tool_step):
    session = begin()
    session.step("Hello.")
    session.user("Now look.")
    assert [tool_step(session), tool_step(session)] == [False, True]


@pytest.mark.parametrize(("seconds", "warm"), [(1799.5, True), (1800, False), (-0.5, False)])
def test_the_window_is_under_thirty_minutes_and_survives_a_restart(begin, tool_step, seconds, warm):
    session = begin()
    tool_step(session)
    session.now += seconds
    session.restart()
    assert [tool_step(session), tool_step(session)] == [warm, True]


def test_a_clock_that_went_back_and_returned_still_needs_a_warm_up(begin, tool_step):
    session = begin()
    tool_step(session)
    session.now -= 60
    session.step("An answer.")
    session.now += 120
    session.user("More.")
    assert not tool_step(session)


def test_tool_steps_extend_the_window_and_answers_do_not(begin, tool_step):
    session = begin()
    for _ in range(3):
        warm = tool_step(session)
        session.now += 1200
    assert warm
    session.step("An answer.")
    session.now += 1200
    session.user("More.")
    assert not tool_step(session)


def test_a_step_needs_a_result_for_each_of_its_own_calls(begin, tool_step):
    session = begin()
    first, _ = session.step(READ, READ).reply.tool_calls
    for call_id in (first.id, "nested"):
        session.conversation.add(Message.of("tool", "contents", tool_call_id=call_id))
    assert not tool_step(session)


def test_a_reply_cut_by_the_token_limit_does_not_warm(begin, tool_step):
    session = begin()
    session.step(READ, finish="max-tokens")
    assert not tool_step(session)


@pytest.mark.parametrize("kind", ["error", "aborted"])
@pytest.mark.parametrize("in_reply", [True, False])
def test_a_failure_or_interruption_cools(begin, tool_step, kind, in_reply):
    session = begin()
    tool_step(session)
    if in_reply:
        session.step("Half", finish=kind)
    else:
        session.end_turn(kind)
    assert not tool_step(session)


def test_every_switch_needs_a_warm_up(begin, tool_step):
    session = begin(models=selecting(A, B))
    outcomes = []
    for session.route in (A, A, B, B, A, A):
        outcomes.append(tool_step(session))
    assert outcomes == [False, True] * 3


def test_sessions_warm_up_apart(begin, tool_step):
    session = begin()
    tool_step(session)
    other = Run(session.host, session.host.session("other"))
    other.add(Message.of("user", "Go."))
    assert len(other.step(session.route, [ToolSchema("read")]).request.messages) == 1


@pytest.mark.parametrize(
    ("routes", "expected"),
    [([A, B, A], ["a0", "a2"]), ([A, B, C, D], ["a0", "c2"]), ([B, A], ["a1"])],
)
def test_only_selected_routes_write_summaries_and_all_read_them(begin, tool_step, routes, expected):
    session = begin(models=selecting(A, C))
    for number, session.route in enumerate(routes):
        tool_step(session, "warming")
        tool_step(session, f"{session.route.model}{number}")
    session.route = D
    assert relays(session.request().messages) == expected


@pytest.mark.parametrize(
    ("provider", "model", "selected"),
    [
        ("test", "model", True),
        ("other", "model", False),
        ("test", "Model", False),
        ("test", "mod", False),
        ("*", "mod*", True),
    ],
)
def test_provider_and_model_must_both_match(begin, tool_step, provider, model, selected):
    session = begin(models=[{"provider": provider, "model": model}], warmup=False)
    assert tool_step(session) == selected


@pytest.fixture
def live(scripted, plugins):
    """A session, and a function that rewrites its settings file."""
    session = scripted(plugins)
    session.user("Go.")

    def choose(models):
        session.home.mkdir(exist_ok=True)
        (session.home / "settings.yaml").write_text(f"reasoning-summary:\n  models: {models}\n")

    return session, choose


def test_a_step_warms_its_route_before_it_is_selected(live, tool_step):
    session, choose = live
    tool_step(session)
    choose(selecting(session.route))
    assert tool_step(session)


def test_settings_hold_for_a_step_and_old_summaries_stay(live, tool_step):
    session, choose = live
    choose(selecting(session.route))
    tool_step(session)
    request = session.request()
    choose([])
    pipeline = session.session.pipeline(request)
    list(pipeline.stream(reply_chunks("<summary>admitted</summary>", READ)))
    session.conversation.add(pipeline.message())
    session.results("contents")
    assert not tool_step(session, "while off")
    choose(selecting(session.route))
    assert tool_step(session, "on again")
    assert relays(session.request().messages) == ["admitted", "on again"]


def test_a_request_on_another_route_than_the_step_began_with_is_left_alone(begin, tool_step):
    session = begin()
    tool_step(session)
    request = type(session.request())(B)
    pipeline = session.session.pipeline(request)
    list(pipeline.stream(reply_chunks("<summary>Kept.</summary>", READ)))
    assert pipeline.reply.text == "<summary>Kept.</summary>"


def test_a_request_without_tools_gets_no_instruction(begin):
    session = begin(warmup=False)
    session.tools = []
    assert [message.text for message in session.step("A title").request.messages] == [
        "Find the fault."
    ]
    session.tools = [ToolSchema("read")]
    assert "<summary>" in session.request().messages[-1].text
