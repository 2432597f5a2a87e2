import pytest

from dsh_core import Finish, Message, Opaque, Reasoning, Route
from dsh_core.testing import call, reply_chunks
from dsh_reasoning_summary import texts

READ = call("read")
SPIN = "<summary>Reading.</summary>\nread(a.py)\n<summary>Reading again.</summary>"


def told(session):
    """What the plugin adds to the next request."""
    before = len(session.session.history.messages)
    return [message.text for message in session.request().messages[before:]]


def test_nothing_happens_by_default(scripted, plugins, tool_step):
    session = scripted(plugins)
    session.user("Go.")
    assert not any(tool_step(session) for _ in range(3))
    session.step(Reasoning("Hm."))
    assert not session.conversation.wants_step()
    assert session.reported("inject") == []
    assert session.session.tools() == []


def test_the_summary_comes_back_after_all_results_marked_as_the_models_own(begin):
    session = begin(warmup=False)
    session.step("<summary> Read a.py; next b.py. </summary>", READ, READ)
    session.results("one", "two")
    messages = session.request().messages
    assert [m.role for m in messages[-4:]] == ["assistant", "tool", "tool", "user"]
    assert messages[-1].text == f"[Action summary]\nRead a.py; next b.py.\n{texts.OWN_NOTE}"
    assert messages[-1].plugin == "reasoning-summary"
    assert session.reported("summary") == ["Read a.py; next b.py."]
    assert session.reported("repair") == []


@pytest.mark.parametrize(
    ("blocks", "start"),
    [
        (["<summary>One.</summary><summary>Two.</summary>", READ], "[Action summary]\nOne.\n"),
        (["<summary>Open ", "<summary>Whole.</summary>", READ], "[Action summary]\nWhole.\n"),
        (["<summary>Half a no", READ], "[Action summary: partial]\nHalf a no\n"),
        ([READ], "[Action summary: missing]\n"),
        (["Only prose.", READ], "[Action summary: missing]\n"),
        (["<summary> </summary>", READ], "[Action summary: missing]\n"),
        ([Reasoning("<summary>Unseen.</summary>"), READ], "[Action summary: missing]\n"),
        ([READ, "<summary>Too late.</summary>"], "[Action summary: missing]\n"),
    ],
)
@pytest.mark.parametrize("hide", [False, True])
def test_kinds_of_relay(begin, blocks, start, hide):
    session = begin(warmup=False, hideToolStepText=hide)
    session.step(*blocks)
    session.results("contents")
    (relay,) = told(session)
    assert relay.startswith(start)
    assert session.reported("repair") == []


def test_an_answer_needs_no_summary_and_leaves_no_record(begin):
    session = begin(warmup=False)
    session.step("It is written <summary>so</summary>.")
    assert not session.conversation.wants_step()
    assert told(session) == []


def test_reminders_stop_after_three_misses_and_return_after_a_summary(begin, tool_step):
    session = begin(warmup=False)

    def miss(*text):
        session.step(*text, READ)
        session.results("contents")
        return told(session)

    assert [len(miss()) for _ in range(5)] == [1, 1, 1, 0, 0]
    assert miss("<summary>Half") == [f"[Action summary: partial]\nHalf\n{texts.OWN_NOTE}"]
    tool_step(session)
    assert texts.CLOSE_THE_TAG in miss("<summary>Half")[0]


def test_the_instruction_is_given_once_and_again_after_compaction(begin, tool_step):
    session = begin(warmup=False)
    tool_step(session)
    session.step("Done.")
    session.user("More.")
    session.restart()
    tool_step(session)
    assert session.reported("inject").count(texts.INSTRUCTION) == 1
    session.compact("So far.")
    assert [m.text for m in session.request().messages].count(texts.INSTRUCTION) == 1


def test_each_request_extends_the_last(begin):
    session = begin()
    sent = ()
    for _ in range(4):
        messages = session.step("<summary>Reading.</summary>", READ).request.messages
        session.results("contents")
        assert messages[: len(sent)] == sent
        sent = messages


def test_a_relay_outlives_the_turn_and_a_restart(begin, tool_step):
    session = begin(warmup=False)
    tool_step(session, "The call that ended the turn.")
    session.end_turn()
    session.restart()
    session.user("Next.")
    assert "The call that ended the turn." in told(session)[0]


def test_the_token_limit_gives_a_relay_and_no_continuation(begin):
    session = begin(warmup=False)
    session.step("<summary>Writing it.</summary>", READ, finish="max-tokens")
    assert not session.conversation.wants_step()
    assert told(session)[0].startswith("[Action summary]\nWriting it.")


@pytest.mark.parametrize("finish", ["error", "aborted"])
@pytest.mark.parametrize("blocks", [["<summary>Note.</summary>", READ], [Reasoning("Hm.")]])
def test_a_failed_reply_gives_nothing(begin, finish, blocks):
    session = begin(warmup=False)
    session.step(*blocks, finish=finish)
    assert not session.conversation.wants_step()
    assert told(session) == []


def test_a_retry_starts_clean(begin):
    session = begin(warmup=False)
    request = session.request()
    list(session.session.pipeline(request).stream(reply_chunks(SPIN, finish="error")))
    retry = session.session.pipeline(request)
    list(retry.stream(reply_chunks("<summary>Second try.</summary>", READ)))
    session.conversation.add(retry.message())
    session.results("contents")
    assert told(session) == [f"[Action summary]\nSecond try.\n{texts.OWN_NOTE}"]


def test_reasoning_alone_is_continued_three_times_a_turn_without_warm_up(begin):
    session = begin()
    for _ in range(2):
        wanted = []
        for _ in range(4):
            session.step(Reasoning("Hm."), " \n")
            wanted.append(session.conversation.wants_step())
            session.restart()
        assert wanted == [True, True, True, False]
        session.end_turn()
        session.user("Again.")
    assert session.reported("inject") == [texts.CONTINUE] * 6
    assert texts.CONTINUE.startswith("[Continue after reasoning-only response]\n")


@pytest.mark.parametrize(
    ("blocks", "finish"),
    [
        ([Reasoning(" \n")], None),
        ([Reasoning("Hm."), "Yes."], None),
        ([Reasoning("Hm."), Opaque("image")], None),
        ([Reasoning("Hm.")], "max-tokens"),
    ],
)
def test_other_replies_are_not_continued(begin, blocks, finish):
    session = begin()
    session.step(*blocks, finish=finish)
    assert not session.conversation.wants_step()


def test_an_unselected_route_is_not_continued(begin):
    session = begin()
    session.route = Route("test", "other")
    session.step(Reasoning("Hm."))
    assert not session.conversation.wants_step()


@pytest.mark.parametrize("warmup", [True, False])
def test_a_spin_is_shown_answered_and_suppresses_until_a_tool_step(begin, tool_step, warmup):
    session = begin(warmup=warmup, hideToolStepText=True)
    tool_step(session)
    assert session.step(SPIN).shown == SPIN
    assert session.conversation.wants_step()
    again = session.step(SPIN)
    assert again.request.messages[-1].text.startswith("[No tool call received]\n")
    assert not session.conversation.wants_step()
    session.user("Use the tools.")
    session.step(READ)  # Never answered, so it proves nothing.
    session.restart()
    assert [tool_step(session), tool_step(session)] == [False, True]
    assert session.reported("inject").count(texts.NO_CALL) == 1


def test_the_notice_of_an_interrupted_spin_follows_the_users_next_message(begin):
    session = begin(warmup=False)
    pipeline = session.session.pipeline(session.request())
    list(pipeline.stream([*reply_chunks(SPIN)[:-3], Finish("aborted")]))
    assert not session.conversation.wants_step()
    session.end_turn("aborted")
    session.conversation.add(Message.of("user", "Mind the format."))
    assert [m.text for m in session.request().messages[-2:]] == ["Mind the format.", texts.NO_CALL]


@pytest.mark.parametrize(
    "part",
    [
        "<details><summary>a</summary>b</details>",
        "/// <summary>Adds.</summary>\nint Add();\n",
        "```\n<summary>a</summary>\n```\n",
    ],
)
def test_a_good_answer_is_no_spin(begin, tool_step, part):
    session = begin(warmup=False)
    assert session.step(part * 2).shown == part * 2
    assert not session.conversation.wants_step()
    assert tool_step(session)
