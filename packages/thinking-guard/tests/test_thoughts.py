import pytest

from dsh_core import Finish, Message, Reasoning, ReasoningDelta, Route, replace
from dsh_core.testing import call, reply_chunks

PING = [("ping", {})]
ANALYSIS = "<|channel|>analysis<|message|>Why.<|end|><|start|>assistant"
FINAL = "<|channel|>final<|message|>So."
PING_CALL = "<|channel|>commentary to=functions.ping<|message|>{}<|call|>"


@pytest.mark.parametrize(
    "blocks",
    [
        ["<think>Why.</think>So."],
        [" \n<thinking>\nWhy.\n</thinking>\n\nSo."],
        ["<think>Wh</think>\n<think>y.</think>So."],
        ["<think>Why.</think>\n</think>So."],
        ["Why.</think>So."],
        ["Why.\n</think>", "So."],
        [Reasoning("Wh"), "y.</think>So."],
        [Reasoning("Why."), "</think>So."],
        [Reasoning("Why.</think>So.")],
        [Reasoning("<think>Why.</think>\nSo."), "\n"],
        [Reasoning("Why.\n</think>\n"), "So."],
        [Reasoning("Why."), "<think>\nWhy.\n</think>So."],
        [Reasoning("Why."), "Why.</think>So."],
        [ANALYSIS + FINAL + "<|return|>"],
        ["<|start|>assistant" + ANALYSIS + FINAL + "<|end|>"],
        ["Why.<|end|><|start|>assistant" + FINAL],
        [Reasoning("Why."), FINAL],
        ["<thought>Why.</thought>So."],
        ["<reasoning>Why.</reasoning>So."],
        ["[THINK]Why.[/THINK]So."],
        ["Why.[/THINK]So."],
        ["<ernie:think>Why.</ernie:think>So."],
        ["<|channel>thought\nWhy.<channel|>So."],
        ["◁think▷Why.◁/think▷So."],
        ["<|inner_prefix|>Why.<|inner_suffix|>So."],
        ["<|START_THINKING|>Why.<|END_THINKING|><|START_TEXT|>So.<|END_TEXT|>"],
        ["Why.<|END_THINKING|><|START_RESPONSE|>So.<|END_RESPONSE|>"],
        [
            "<|open|>think<|sep|>Why.<|close|>think<|sep|>"
            "<|open|>response<|sep|>So.<|close|>response<|sep|>"
        ],
        ["Why.\n[BEGIN FINAL RESPONSE]\nSo.\n[END FINAL RESPONSE]"],
        ["<think>\nWhy.\n</think>\n<answer>\nSo.\n</answer>"],
    ],
    ids=repr,
)
def test_markers_place_the_boundary(guard, blocks):
    assert guard(*blocks) == ("Why.", "So.", [])
    assert guard.session().step(*blocks, cut=None).shown.strip() == "So."


@pytest.mark.parametrize(
    "blocks",
    [
        ["Why.</think>", call("ping")],
        ["<think>Why.", call("ping")],
        ["Why.</think><tool_call>ping</tool_call>"],
        [Reasoning("Why.</think>\n<tool_call>ping</tool_call>")],
        [ANALYSIS + PING_CALL],
        [ANALYSIS + " to=functions.ping<|channel|>commentary<|message|>{}"],
    ],
    ids=repr,
)
def test_a_thought_before_a_call_leaves_no_text(guard, blocks):
    assert guard(*blocks) == ("Why.", "", PING)
    assert guard.session().step(*blocks, cut=None).shown == ""


def test_the_markers_of_an_answer_set_a_call_apart(guard):
    text = "<|open|>response<|sep|>Pinging<|close|>response<|sep|><tool_call>ping</tool_call>"
    assert guard(text) == ("", "Pinging", PING)


def test_a_harmony_preamble_is_text(guard):
    preamble = "<|channel|>commentary<|message|>So.<|end|><|start|>assistant"
    assert guard(ANALYSIS + preamble + PING_CALL) == ("Why.", "So.", PING)


@pytest.mark.parametrize(
    "text",
    [
        "Models wrap it in <think> and </think> tags.",
        "Split on the </think> tag and keep the rest.",
        "It ends with </think>. Then comes the answer.",
        "模型以</think>结束思考。",
        "看到 </think> 就切分。",
        "Use r'</think>' or f\"</think>\" Here.",
        "Shape:\n<think>\nsteps\n</think>\nAnswer",
        "> </think>\n\nThat was in the log.",
        "    <think>a</think>\n\nRaw output.",
        "Phi ends turns with <|end|> and gpt-oss with <|return|>",
        "There are two tags.\n</think> ends the thought.",
        "It sends <|end|><|start|>assistant<|channel|>final<|message|>\nThen the answer.",
        "The answer is 4.</think>\n",
        "The closing tag is **</think>** here.",
        "Tags:\n- </think>\n- </answer>",
        "| tag | use |\n|---|---|\n| </think> | ends |",
        "<think> is the tag that opens a thought.",
        "<think> and </think> wrap the thought.",
        "<think>标签用来包住思考。",
        "<think>your steps</think> is the form.",
        "<think>…</think>是推理的格式。",
        "[THINK] about it first, then act.",
        "</think>",
        "Two tags exist. </think>'s job is to end it.",
        "Two tags. </think>/<think> are swapped.",
        "有两个标签。</think> 会结束思考。",
        "<think>は開始で、</think>は終了です。",
        "The closer is:\n</think>\nSplit on it.",
        "Closers:\n</think>\n</thinking>\n[/THINK]\nUse any.",
        "1. Qwen stops here.</think>\n2. Others do not.",
        "Wrap it as <think> your steps here.</think> Then answer.",
        "Fix the parser for </think>\n\nIt dropped the subject.",
        "cat > x <<EOF\nWhy.\n</think>\nSo.\nEOF",
        "@@ -1 +1 @@\n Why.\n </think>\n+So.",
        'RAW = """\nWhy.\n\n</think>\nSo.\n"""',
        '{"raw": "Why.</think>So."}',
        "Der Parser sucht </think> Und teilt dort.",
        'It has <reasoning kind="a">Why.</reasoning>So.',
        "<answer>4</answer>",
        "Here is my thought process: Why. Here is my response: So.",
    ],
)
def test_tags_that_are_content_stay(guard, text):
    assert guard(text) == ("", text.strip(), [])


def test_a_closer_in_the_reasoning_is_content_when_an_answer_follows(guard):
    assert guard(Reasoning("A.\n</think>\nB."), "C.") == ("A.\n</think>\nB.", "C.", [])


@pytest.mark.parametrize(
    "thought",
    [
        "They use <think> and </think> tags, or `</think>`.",
        "We split on </think> — but why?",
        "模型没有输出</think>就结束了。",
        "The form:\n```\nWhy.\n</think>\n```\nGood.",
        "The form:\n<think>\nWhy.\n</think>\nGood.",
        "It has <reasoning>Why.</reasoning> and [THINK]Why.[/THINK]",
        "so it is 4",
        "答案是四",
        "是否需要工具？不需要。",
        "では、考えよう。",
        "A lone ` is there.",
        'She said "go.',
        "- one\n- two",
        "Try:\n```\nx = 1\n",
        "Try:\n```\nx = 1\n```",
    ],
)
@pytest.mark.parametrize("answer", ["So.", "四个。", "Use `</think>`:\n```\nx\n```"])
def test_a_thought_ends_at_its_own_closer(guard, thought, answer):
    text = f"<think>{thought}</think>{answer}"
    assert guard(text) == (thought.strip(), answer, [])
    assert guard.session().step(text, cut=1).shown == answer


@pytest.mark.parametrize(
    ("role", "prompt", "stays"),
    [
        ("system", "Begin with <thinking>.", True),
        ("user", "Put your reasoning in <thinking> tags.", True),
        ("user", "Reason in thinking tags first.", True),
        ("user", "请把思考过程写在<thinking></thinking>里。", True),
        ("user", "Why does my parser drop the reasoning in <thinking> tags?", False),
        ("user", "Put your reasoning in <scratchpad> tags.", False),
    ],
)
def test_tags_that_the_prompt_asks_for_stay(guard, role, prompt, stays):
    session = guard.session()
    session.conversation.add(Message.of(role, prompt))
    text = "<thinking>\nWhy.\n</thinking>\nSo."
    assert session.step(text).reply.text == (text if stays else "So.")


@pytest.mark.parametrize("file", ["<think>\n%s\n</think>\nSo.", "%s\n</think>\nSo."])
def test_a_copy_of_a_file_keeps_its_tags(guard, file):
    thought = "The user wants a sum, so I add. " * 8
    session = guard.session()
    session.step(call("ping"))
    session.results(file % thought)
    assert session.step(file % thought).reply.text == file % thought
    assert session.step(file % f"{thought}It is even.").reply.text == "So."


@pytest.mark.parametrize("pair", [("[THINK]", "[/THINK]"), ("<seed:think>", "</seed:think>")])
@pytest.mark.parametrize("wraps", ["auto", False])
def test_a_draft_in_any_markers_does_not_run(guard, pair, wraps):
    text = f"{pair[0]}I need it gone.\n{guard.dsml()}\n{pair[1]}I will wait."
    assert guard(text, wrapThinking=wraps).calls == []
    assert guard(f"{text}\n<tool_call>ping</tool_call>", wrapThinking=wraps).calls == PING


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>It is 4.", "<think>It is 4."),
        ("<reasoning>It is stale.</reasoning>", "<reasoning>It is stale.</reasoning>"),
        ("<think>Try:\n```\nx = 1\n</think>\nSo.", "So."),
        ('<think><invoke name="sh"><parameter name="cmd">no</think>So.', "So."),
    ],
)
def test_a_thought_that_never_closes_does_not_take_the_answer(guard, text, answer):
    assert guard(text)[1:] == (answer, [])


@pytest.mark.parametrize("reason", ["finished", "content_filter"])
@pytest.mark.parametrize("text", ["<think>\nIt is 4.", "The answer is 4.</think>"])
def test_the_only_answer_stays_whatever_word_the_provider_has_for_stopping(guard, text, reason):
    session = guard.session()
    pipeline = session.session.pipeline(session.request())
    list(pipeline.stream([*reply_chunks(text)[:-1], Finish("stop", {"finishReason": reason})]))
    assert pipeline.reply.text == text


def test_a_thought_cut_by_the_token_limit_is_reasoning(guard):
    assert guard("<think>Why", finish="max-tokens") == ("Why", "", [])


def test_half_a_code_span_waits_for_its_closer(guard):
    step = guard.session().step(Reasoning("It cuts at `"), "` there.</think>Use `x` now.", cut=1)
    assert (step.reply.reasoning, step.shown) == ("It cuts at `` there.", "Use `x` now.")
    assert guard(Reasoning("A stray `"), "`x` works.").text == "`x` works."


def test_each_switch_has_its_own_markers(guard):
    tagged, seam = "<think>Why.</think>So.", (Reasoning("Wh"), "y.</think>So.")
    assert guard(tagged, wrapThinking=False).text == tagged
    assert guard(Reasoning("A."), tagged, wrapThinking=False).text == tagged
    assert guard(*seam, wrapThinking=False).text == "So."
    assert guard(*seam, seamRepair=False).text == seam[1]
    assert guard(tagged, seamRepair=False).text == "So."


def test_a_route_that_omits_the_opener_is_remembered_until_it_stops(guard, tmp_path):
    session = guard.session(tmp_path)
    assert session.step("Why not.</think>So.").shown.startswith("Why")
    session.restart()
    assert session.step("Why not.</think>So.").shown == "So."
    usual, session.route = session.route, Route("test", "other")
    assert guard.result(session.step("Plain.").reply) == ("", "Plain.", [])
    session.route = usual
    assert session.step("Plain.", call("ping")).shown == "Plain."
    session.results("Done.")
    assert guard.result(session.step("Plain.").reply) == ("", "Plain.", [])
    session.host.close()


@pytest.mark.parametrize(
    ("thought", "rest", "text", "calls"),
    [
        ("Hmm, let me see.\n<tool_call>ping</tool_call>", [], "", PING),
        ("Hmm, why.</think>So.", [], "So.", []),
        ("Hmm, the config", ["uration.", call("ping")], "", PING),
    ],
)
@pytest.mark.parametrize("announced", [True, False])
def test_signed_reasoning_stays_as_it_came(guard, thought, rest, text, calls, announced):
    signed = Reasoning(thought, replay={"signature": "s"})
    session = guard.session(letmeRewrite=True, seamRepair=True)
    pipeline = session.session.pipeline(replace(session.request(), signs_reasoning=announced))
    chunks = list(pipeline.stream(reply_chunks(signed, *rest)))
    block = pipeline.reply.content[0]
    assert (block.text, block.signature) == (thought, "s")
    assert guard.result(pipeline.reply) == (thought + "".join(rest[:1]), text, calls)
    streamed = "".join(c.text for c in chunks if isinstance(c, ReasoningDelta) and c.index == 0)
    assert (streamed == thought) is announced


def test_a_route_that_has_signed_before_is_not_edited(guard):
    session = guard.session(letmeRewrite=True)
    session.step(Reasoning("First.", replay={"signature": "s"}), "One.")
    assert session.step(Reasoning("Hmm, next."), "Two.").reply.reasoning == "Hmm, next."
    session.route = Route("test", "other")
    assert session.step(Reasoning("Hmm, next."), "Two.").reply.reasoning == "Next."
