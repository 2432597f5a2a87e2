import json

import pytest

from dsh_core import Finish, Message, Reasoning, replace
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
        "```\r\ncode\r\n```\r\n",
        "> a quotation\n\n",
        "```\n> a prompt\n```\n",
        'Escape `"` and `“` there. ',
        "```\n</think>\n```\n",
        "A stray “ and <pre> and <!-- are in it.\n\n",
        "```inline``` first\n",
        "`<tool_call>` is the tag, as is <tool_call> here.\n",
    ],
)
def test_closed_or_stray_marks_do_not_hide_a_call(guard, prose):
    assert guard(prose + guard.dsml()) == ("", prose.strip(), [LS])


def test_an_example_stays_quoted_when_the_server_cuts_the_thought_inside_its_fence(guard):
    thought = Reasoning("The format:\n```\n<think>x")
    text = f"{guard.dsml()}\n```\nSo.\n</think>Answer."
    assert guard(thought, f"\n{text}")[1:] == (text, [])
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
    unknown, unreadable = guard.dsml("fly", wrapper=""), '[TOOL_CALLS]sh{"cmd": ls}'
    result = guard(f"{unknown}\n{guard.dsml(wrapper='')}\n{unreadable}")
    assert result == ("", f"{unknown}\n\n{unreadable}", [LS])


@pytest.mark.parametrize(
    "lead",
    [
        "I'll look.",
        "I'll look. ",
        "Let me check:",
        "Let me check: ",
        "我先看看。",
        "我来查看一下：",
        "設定を確認します。",
        "Ich sehe nach:\n",
        "Teraz uruchomię testy:\n",
        "Nu ga ik het uitvoeren:\n",
        "No terminal vou executar os testes.\n",
        "No errors so I'll execute the script.\n",
        "<summary>Look</summary>",
        "<summary>Look\n",
        "Plan:\n1. Look\n2. Fix\n",
        "Why does it fail? Let me look.\n",
        "I can't run the tests yet, so I'll list the folder first.\n",
        "Let me open the example config:\n",
        "It matches `a?` too.\n",
        "Let me check why the service isn't running:\n",
        "The tests do not run.\n",
        "I'll create an example config.\n",
        "I'll use cat <<EOF for that.\n",
        "我来看看为什么测试没有运行。",
        "查看文件内容：\n",
        f"I will not run {QWEN} again. Let me list the files.\n",
        f"A call looks like this:\n{QWEN}\n\nNow I'll list the files.\n",
        "Let me think.\n<thinking>\nIt is easy\n</thinking>",
    ],
)
def test_what_may_lead_up_to_a_call(guard, lead):
    assert guard(lead + guard.dsml()) == ("", lead.strip(), [LS])


@pytest.mark.parametrize(
    "lead",
    [
        "I won't run the following, because I need to keep dist:",
        "I will not run this, now or later:",
        "I will not run this. It deletes dist. That cannot be undone.",
        "Shall I? It removes dist. That has 40 files. They are generated. It is permanent.",
        "Do you want me to run this:",
        "I need permission to run this:",
        "Waiting for approval.",
        "Confirm and I'll run it:",
        "Should I delete dist (yes/no)",
        "Proposed command (not yet approved):",
        "Je ne vais pas exécuter ceci :",
        "Das werde ich nicht ausführen:",
        "Я не буду это выполнять:",
        "Nothing ran, because the model printed this as text:",
        "Something like this:",
        "Then the model replied:",
        "Never write this:",
        "You can run this yourself:",
        "Let me illustrate the exchange:",
        "## Example",
        "模型输出了：",
        "Przykład wygląda tak:",
        "Bir örnek şöyle olur:",
        "Tôi sẽ không chạy lệnh này.",
        "Ik voer het niet uit. Het ziet er zo uit:",
        "No lo voy a ejecutar. Sería así:",
        "Je ne vais pas l’exécuter. Le voici :",
        "إليك مثال:",
    ],
)
def test_words_that_keep_a_call_from_running(guard, lead):
    assert guard(f"{lead}\n{QWEN}") == ("", f"{lead}\n{QWEN}", [])


@pytest.mark.parametrize("remark", ["That shows the files.", "稍等。", "Then I'll open `a.py`."])
def test_a_short_remark_may_follow_special_tokens_only(guard, remark):
    assert guard(f"{guard.dsml()}\n{remark}") == ("", remark, [LS])
    assert guard(f"{guard.dsml(mark='')}\n{remark}").calls == []


def test_a_summary_may_stand_between_calls_and_not_after_them(guard):
    note = "<summary>It is not there, so look again.</summary>"
    assert guard(f"{QWEN}{note}{guard.dsml()}")[1:] == (note, [("sh", {"cmd": "ls\n"}), LS])
    assert guard(f"{QWEN}{note}").calls == []


def test_a_tag_that_may_be_a_token_needs_a_remark_that_announces_more(guard):
    assert len(guard(f"I'll look.\n{QWEN}\nNow I'll look again.\n{QWEN}").calls) == 2
    assert guard(f"Qwen sent it.\n{QWEN}\nThe server parses it.").calls == []


@pytest.mark.parametrize(
    "remark",
    [
        "Reply OK to proceed.",
        "I take it back.",
        "请回复是否继续。",
        "Okay?",
        "Never mind.",
        "Non, pas ça.",
        "That is the format.",
        "EOF",
        "Fine. " * 40,
    ],
)
def test_other_words_after_special_tokens_keep_the_call_from_running(guard, remark):
    text = f"{guard.dsml()}\n{remark}".strip()
    assert guard(text) == ("", text, [])


@pytest.mark.parametrize(
    "text",
    [
        '<invoke name="save"><parameter name="path">backup</parameter></invoke>\nThen:\n%s',
        '<invoke name="save"><arg>backup</arg></invoke>\n\n%s',
        '%s\n<invoke name="sh"><parameter name="cmd">r',
    ],
)
def test_a_call_does_not_run_without_the_ones_that_it_may_depend_on(guard, text):
    assert guard(text % guard.dsml()) == ("", text % guard.dsml(), [])


@pytest.mark.parametrize(
    "result",
    [
        "<tool_response>\n12 passed\n</tool_response>",
        "[TOOL_RESULTS]12 passed",
        "<|im_end|>\n<|im_start|>user\n12 passed",
        "Observation: 12 passed",
        "Tool output:\n12 passed",
        "工具返回：全部通过",
    ],
)
def test_only_the_calls_before_an_invented_result_run(guard, result):
    text = f"I'll test it:\n{guard.dsml()}\n{result}\nGood.\n{guard.dsml(cmd='push')}"
    assert guard(text) == ("", "I'll test it:", [LS])
    assert guard(text, finish="max-tokens") == ("", text, [])


@pytest.mark.parametrize(
    "remark",
    ["All 12 tests pass. Now I'll push.", "Result:\nFine.\nNow push.", "测试全部通过。现在推送。"],
)
def test_no_call_rests_on_a_result_invented_in_prose(guard, remark):
    for markup in (guard.dsml(), QWEN):
        first = f"I'll test it.\n{markup}"
        got = guard(f"{first}\n{remark}\n{guard.dsml(cmd='push')}")
        assert got == guard(first) and len(got.calls) == 1


@pytest.mark.parametrize(
    ("asked", "lead", "runs"),
    [
        ("Kaip atrodo iškvietimas?", "Štai pavyzdys.", False),
        ("Πώς μοιάζει μια κλήση;", "Κάπως έτσι.", False),
        ("Näytä kutsun muoto.", "Se näyttää tältä:", False),
        ("How do you call tools?", "I write it between two tags.", False),
        ("Siivoa tämä kansio.", "Katson sen ensin.", True),
        ("Avaa localhost/a?b=1 nyt.", "Katson sen ensin.", True),
        ("Jatka.", "Katson kansion:", True),
        ("Mitä kansiossa on?", "", True),
        ("Mitä kansiossa on?", "<summary>Katson.</summary>", True),
        ("Was liegt im Ordner?", "Ich sehe nach:", True),
        ("Can you list the folder?", "Sure.", True),
        ("<system-reminder>Any news? Say so.</system-reminder>Jatka.", "Katson:", True),
    ],
)
def test_a_direct_answer_runs_only_if_it_announces_its_call(guard, asked, lead, runs):
    session = guard.session()
    session.step("Ready.")
    session.user(asked)
    assert bool(session.step(f"{lead}\n{QWEN}").reply.tool_calls) is runs


def test_once_the_work_has_begun_a_call_needs_no_known_words(guard):
    session = guard.session()
    session.user("Mitä kansiossa on?")
    session.step(call("ping"))
    session.results("ok")
    assert session.step(f"Katson kansion:\n{QWEN}").reply.tool_calls


def test_an_exchange_that_nothing_announces_keeps_its_answer(guard):
    text = f"It has two parts.\n\n{QWEN}\n<tool_response>ok</tool_response>\nThe server joins them."
    assert guard(text) == ("", text, [])


@pytest.mark.parametrize(("written", "run"), [(2, 2), (3, 1), (40, 1)])
def test_a_call_that_is_repeated_three_times_runs_once(guard, written, run):
    assert guard(guard.dsml() * written).calls == [LS] * run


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


@pytest.mark.parametrize(
    "structured",
    [
        {"cmd": "make\n", "wait": 30},
        {"cmd": "make", "wait": "30"},
        {"wait": 30.0, "cmd": "\r\nmake", "note": None},
    ],
)
def test_a_copy_may_differ_in_types_and_white_space(guard, structured):
    result = guard(guard.dsml(cmd="make", wait=30), call("sh", **structured))
    assert result == ("", "", [("sh", structured | {"wait": 30})])


def test_what_may_be_a_copy_of_a_structured_call_stays_text(guard):
    assert guard(guard.dsml(), call("sh", cmd="ls", wait=3))[1:] == (
        guard.dsml(),
        [("sh", {"cmd": "ls", "wait": 3})],
    )
    assert guard(QWEN, call("save", body=QWEN))[1:] == (QWEN, [("save", {"body": QWEN})])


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


def test_markup_that_the_model_wrote_to_a_file_stays_text(guard):
    session = guard.session()
    session.step(call("save", body=f"Fixture:\n{QWEN}"))
    session.results("Saved.")
    assert not session.step(QWEN).reply.tool_calls


def test_words_that_resemble_a_call_are_no_copy(guard):
    session = guard.session()
    session.user("Use the sh cmd pwd.")
    assert session.step('[sh(cmd="pwd")]').reply.tool_calls


@pytest.mark.parametrize(
    ("role", "prompt", "runs"),
    [
        ("user", "Answer in JSON.", False),
        ("user", "请用 JSON 回答。", False),
        ("system", "Respond only with valid JSON.", False),
        ("user", "What would the call for that look like?", False),
        ("user", "Write the tool call, but don't run it.", False),
        ("user", "Pokaż przykład, nie uruchamiaj.", False),
        ("user", "Uruchom przykład.", True),
        ("user", "Show me package.json.", True),
        ("user", "Fix the call to foo so it looks like the others.", True),
        ("user", "Give me a JSON file of the ports.", True),
        ("system", "To use a function, respond with JSON.", True),
    ],
)
def test_a_prompt_may_ask_for_what_looks_like_a_call(guard, role, prompt, runs):
    session = guard.session()
    session.conversation.add(Message.of(role, prompt))
    reply = session.step('{"name": "sh", "arguments": {"cmd": "ls"}}').reply
    assert bool(reply.tool_calls) is runs


@pytest.mark.parametrize(
    ("reason", "runs"), [("stop", True), ("eos", True), ("content_filter", False), ("new", False)]
)
def test_the_providers_own_reason_must_be_a_normal_one(guard, reason, runs):
    session = guard.session()
    pipeline = session.session.pipeline(session.request())
    list(pipeline.stream([*reply_chunks(QWEN)[:-1], Finish("stop", {"finishReason": reason})]))
    assert bool(pipeline.reply.tool_calls) is runs
