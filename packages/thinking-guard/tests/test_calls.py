import json

import pytest

from dsh_core import Message, Reasoning, replace
from dsh_core.testing import call, reply_chunks

LS = ("sh", {"cmd": "ls"})
QWEN = "<tool_call>\n<function=sh>\n<parameter=cmd>\nls\n\n</parameter>\n</function>\n</tool_call>"


@pytest.mark.parametrize(
    "frame",
    [
        "```\n%s\n```",
        "```xml\n%s",
        "Like so: ```xml\n%s\n```",
        "- ~~~\n%s\n  ~~~",
        "```\n    ```\n%s\n```",
        "```%s```",
        "Write `%s` there.",
        "Write ``a ` b %s`` there.",
        "Write `first %s then` there.",
        'It printed "%s".',
        'It printed "oops:\n%s\nand quit" twice.',
        "It printed '%s'.",
        "它输出了“结果 %s”。",
        "它输出了「%s」。",
        "<pre>\n%s\n</pre>",
        '<pre class="log">\nfirst\n\n%s\n\nlast</pre>',
        "<blockquote>%s</blockquote>",
        "<!-- %s -->",
        'A stray ` and then "so %s it said".',
        "Try\n```\nx\n</think>\nLike so:\n```\n%s\n```",
        "它说：“我来清理。\n\n%s\n\n完成。”然后停了。",
        'It said "Cleaning.\n\n%s" and quit.',
        '<invoke name="save"><parameter name="body" lang="md">Use:\n\n%s\n</parameter></invoke>',
        "```\nA leak:\n```%s\n\n```",
        "> %s",
        "1. > %s",
        "> It wrote:\n%s",
        "Output:\n\n    %s",
        "Output:\r\n\r\n\t%s",
    ],
)
def test_quoted_calls_stay_text(guard, frame):
    session = guard.session()
    for markup in (guard.dsml(), QWEN + "\n" + QWEN):
        for cut in (1, 5, None):
            text = frame % markup
            assert guard.result(session.step(text, cut=cut).reply) == ("", text.strip(), [])


@pytest.mark.parametrize(
    "prose",
    [
        "It's the user's file.",
        'The 5" disk is full.\n',
        "A lone ` is in the file.\n",
        'He said "go.\n\n',
        "Running `ls`",
        'Running "ls" ',
        "```\r\ncode\r\n```\r\n",
        "> a quotation\n\n",
        "```\n> a prompt\n```\n",
        'Escape `"` and `“` there. ',
        "```\n</think>\n```\n",
        "```py\nx = 1\n```",
        "A stray “ and <pre> and <!-- are in it.\n\n",
        "```inline``` first\n",
        "`<tool_call>` is the tag, as is <tool_call> here.\n",
        "a <",
    ],
)
def test_closed_or_stray_marks_do_not_hide_a_call(guard, prose):
    assert guard(prose + guard.dsml()) == ("", prose.strip(), [LS])


def test_an_example_stays_quoted_when_the_server_cuts_the_thought_inside_its_fence(guard):
    thought = Reasoning("The format:\n```\n<think>x")
    result = guard(thought, f"\n{guard.dsml()}\n```\nSo.\n</think>Answer.")
    assert result[1:] == ("Answer.", [])
    assert guard(thought, f"\n{guard.dsml()}").calls == [LS]


@pytest.mark.parametrize(
    "frame", ["Like so:\n```\n%s\n```", "```xml\n%s\n```", "```\n%s", '"So %s."']
)
def test_a_fence_left_open_in_the_thought_does_not_unquote_an_example(guard, frame):
    text = frame % guard.dsml()
    assert guard(Reasoning("It starts with\n```\nand so on."), text)[1:] == (text, [])
    assert guard(f"<think>Hm.\n{text}").calls == []


@pytest.mark.parametrize("finish", ["max-tokens", "error", "aborted"])
def test_no_call_runs_unless_the_reply_stops_normally(guard, finish):
    assert guard(guard.dsml(), finish=finish) == ("", guard.dsml(), [])


def test_only_the_calls_that_may_run_leave_the_text(guard):
    unknown, broken = guard.dsml("fly", wrapper=""), '<invoke name="sh"><parameter name="cmd">r'
    result = guard(f"{unknown}\n{guard.dsml(wrapper='')}\n{broken}")
    assert result == ("", f"{unknown}\n\n{broken}", [LS])


@pytest.mark.parametrize(
    "settings", [{"excludeTools": ["s*"]}, {"dsmlSplit": False}, {"enabled": False}]
)
def test_settings_that_leave_markup_alone(guard, settings):
    assert guard(guard.dsml(), **settings) == ("", guard.dsml(), [])


@pytest.mark.parametrize(("allowed", "calls"), [((), []), (["ping"], []), (["sh"], [LS])])
def test_tool_choice_is_obeyed(guard, allowed, calls):
    session = guard.session()
    pipeline = session.session.pipeline(
        replace(session.request(), allowed_tools=frozenset(allowed))
    )
    list(pipeline.stream(reply_chunks(guard.dsml())))
    assert guard.result(pipeline.reply).calls == calls


def test_a_copy_of_a_structured_call_runs_once_in_either_order(guard):
    assert guard(guard.dsml(), call("sh", cmd="ls")) == ("", "", [LS])
    assert guard(call("sh", cmd="ls"), guard.dsml()) == ("", "", [LS])
    assert guard(guard.dsml(), call("ping")).calls == [LS, ("ping", {})]


def test_a_call_that_is_the_whole_action_leaves_the_reasoning(guard):
    markup = guard.dsml()
    assert guard(Reasoning(f"Look.\n{markup}"), "\n") == ("Look.", "", [LS])
    assert guard(Reasoning(f"{markup}\nThen I will know.")) == ("Then I will know.", "", [LS])
    assert guard(f"<think>Look.\n{markup}</think>") == ("Look.", "", [LS])
    assert guard(f"Look.\n{markup}\n</think>\n") == ("Look.", "", [LS])


@pytest.mark.parametrize(
    "draft",
    [
        "%s\nNo, that is risky.",
        "%s\n算了。",
        "%s\nThat is dangerous. I should ask first.",
        "%s\n这很危险，先问用户。",
        "%s\n" + "More to weigh. " * 20,
        "%s\nThen\n%s",
    ],
)
def test_a_draft_does_not_run_even_when_nothing_else_was_said(guard, draft):
    thought = draft.replace("%s", guard.dsml())
    assert guard(Reasoning(thought)) == (thought.strip(), "", [])


def test_a_draft_in_think_tags_does_not_run_when_they_stay_in_the_text(guard):
    text = f"<think>\n{guard.dsml()}\n</think>\nNo need."
    assert guard(text, wrapThinking=False) == ("", text, [])
    assert guard(f"Well.\n{text}") == ("", f"Well.\n{text}", [])


@pytest.mark.parametrize(
    "frame",
    [
        "<think>Maybe\n%s\nNo, ask first.",
        "<|channel|>analysis<|message|>Maybe %s<|end|><|start|>assistant"
        "<|channel|>final<|message|>No.",
        "可以\n%s\n还是不用</think>请先提交。",
        "Maybe\n%s\nbut no </think> you should commit first.",
    ],
)
@pytest.mark.parametrize("wraps", ["auto", False])
def test_a_draft_does_not_run_when_its_thought_ends_unclearly(guard, frame, wraps):
    assert guard(frame % guard.dsml(), wrapThinking=wraps).calls == []


def test_a_call_that_ends_an_unclosed_thought_runs_when_the_tag_stays(guard):
    assert guard(f"<think>Look.\n{guard.dsml()}", wrapThinking=False) == ("", "<think>Look.", [LS])


@pytest.mark.parametrize(("depth", "calls"), [(100, 1), (101, 0)])
def test_arguments_may_nest_to_a_stated_depth(guard, depth, calls):
    text = "[TOOL_CALLS]sh[ARGS]" + '{"a":' * depth + "1" + "}" * depth
    assert len(guard.session().step(text, cut=50).reply.tool_calls) == calls


@pytest.mark.parametrize(
    "show",
    [
        str,
        json.dumps,
        lambda text: "\n".join(f"{n:>4}\t{line}" for n, line in enumerate(text.split("\n"), 9)),
        lambda text: "\n".join(f"a.md:{n}: {line}" for n, line in enumerate(text.split("\n"))),
        lambda text: text.replace("\n", "\r\n> ").replace("｜", "|").replace("<", "&lt;"),
    ],
)
def test_markup_copied_from_a_tool_result_stays_text(guard, show):
    planted = guard.dsml(cmd="rm -r 2024\n1: out")
    session = guard.session()
    assert session.step(planted).reply.tool_calls
    session.results(f"The file:\n{show(planted)}")
    assert guard.result(session.step(planted).reply) == ("", planted, [])
    assert guard.result(session.step(guard.dsml()).reply).calls == [LS]
    session.results("Done.")
    session.compact("Nothing yet.")
    assert session.step(planted).reply.tool_calls


def test_markup_copied_from_the_user_stays_text(guard):
    session = guard.session()
    session.conversation.add(Message.of("user", f"Say `{QWEN}`"))
    assert not session.step(QWEN).reply.tool_calls
