"""What holds for a call of any dialect. Set GUARD_EXAMPLES for a long run."""

import json
import os
import random
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

M3 = "]<]minimax[>["


def named(tool, arguments, name="name", key="arguments"):
    return json.dumps({name: tool, key: arguments})


def python(tool, arguments):
    return f"{tool}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def gemma(tool, arguments, mark='<|"|>'):
    return f"{tool}{{{','.join(f'{key}:{mark}{text}{mark}' for key, text in arguments.items())}}}"


def fill(template, tool, arguments):
    """A template is a call with `«…»` around the part that is repeated for each argument."""
    start, _, rest = template.replace("TOOL_NAME", tool).partition("«")
    each, _, end = rest.partition("»")
    values = "".join(each.replace("KEY", k).replace("VALUE", v) for k, v in arguments.items())
    whole = {
        "$CALL": named(tool, arguments),
        "$LLAMA": named(tool, arguments, key="parameters"),
        "$COHERE": named(tool, arguments, "tool_name", "parameters"),
        "$JSON": json.dumps(arguments),
        "$PYTHON": python(tool, arguments),
        "$GEMMA": gemma(tool, arguments),
        "$ESCAPED": gemma(tool, arguments, "<escape>"),
    }
    slot = next((slot for slot in whole if slot in start), None)
    return start.replace(slot, whole[slot]) if slot else start + values + end


def invoke(mark="", typed=""):
    value = f'<{mark}parameter name="KEY"{typed}>VALUE</{mark}parameter>\n'
    return f'<{mark}invoke name="TOOL_NAME">\n«{value}»</{mark}invoke>'


QWEN = "<function=TOOL_NAME>\n«<parameter=KEY>\nVALUE\n</parameter>\n»</function>"
DSML = invoke("｜DSML｜", ' string="true"')
AFTER_PROSE = {
    "dsml": f"<｜DSML｜tool_calls>\n{DSML}\n</｜DSML｜tool_calls>",
    "invoke": invoke(),
    "claude": f"<function_calls>\n{invoke()}\n</function_calls>",
    "minimax": f"<minimax:tool_call>\n{invoke()}\n</minimax:tool_call>",
    "ernie": f"<ernie:tool_call>{invoke()}</ernie:tool_call>",
    "dots": f"<dots_function_call>{invoke()}</dots_function_call>",
    "step 3": "<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜>"
    f"{invoke('steptml:')}<｜tool_call_end｜><｜tool_calls_end｜>",
    "muse": f"to=TOOL_NAME<|message|><atem:function_calls>\n{invoke('atem:')}\n"
    "</atem:function_calls>",
    "qwen": f"<tool_call>\n{QWEN}\n</tool_call>",
    "qwen bare": QWEN,
    "seed": f"<seed:tool_call>\n{QWEN}\n</seed:tool_call>",
    "glm": "<tool_call>TOOL_NAME«<arg_key>KEY</arg_key><arg_value>VALUE</arg_value>»</tool_call>",
    "hunyuan 3": "<tool_calls:os>\n<tool_call:os>TOOL_NAME<tool_sep:os>\n«<arg_key:os>KEY"
    "</arg_key:os>\n<arg_value:os>VALUE</arg_value:os>\n»</tool_call:os>\n</tool_calls:os>",
    "minimax m3": f'{M3}<tool_call>\n{M3}<invoke name="TOOL_NAME">«{M3}<KEY>VALUE{M3}</KEY>»'
    f"{M3}</invoke>\n{M3}</tool_call>",
    "kimi k3": '<|open|>tools<|sep|><|open|>call tool="TOOL_NAME" index="1"<|sep|>«<|open|>argument'
    ' key="KEY" type="string"<|sep|>VALUE<|close|>argument<|sep|>»<|close|>call<|sep|>'
    "<|close|>tools<|sep|>",
    "minicpm": '<function name="TOOL_NAME">«<param name="KEY"><![CDATA[VALUE]]></param>»'
    "</function>",
    "cline": "<TOOL_NAME>\n«<KEY>\nVALUE\n</KEY>\n»</TOOL_NAME>",
    "call record": '<call_record tool="TOOL_NAME">«<parameter name="KEY">VALUE</parameter>»'
    "</call_record>",
    "hermes": "<tool_call>\n$CALL\n</tool_call>",
    "longcat": "<longcat_tool_call>\n$CALL\n</longcat_tool_call>",
    "nemotron": "<TOOLCALL>[$CALL]</TOOLCALL>",
    "granite 3.0": "<|tool_call|>[$CALL]",
    "granite 20b": "<function_call> $CALL",
    "hunyuan a13b": "<tool_calls>[$CALL]</tool_calls>",
    "cohere": "<|START_ACTION|>[\n  $COHERE\n]<|END_ACTION|>",
    "phi": "functools[$CALL]",
    "internlm": "<|action_start|> <|plugin|>\n$LLAMA<|action_end|>",
    "apertus": '<|tools_prefix|>[{"TOOL_NAME": $JSON}]<|tools_suffix|>',
    "llama 3": "<|python_tag|>$LLAMA",
    "deepseek v3.1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>TOOL_NAME<｜tool▁sep｜>$JSON"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "kimi k2": "<|tool_calls_section_begin|><|tool_call_begin|>functions.TOOL_NAME:0"
    "<|tool_call_argument_begin|>$JSON<|tool_call_end|><|tool_calls_section_end|>",
    "mistral": "[TOOL_CALLS]TOOL_NAME[ARGS]$JSON",
    "harmony": "<|channel|>commentary to=functions.TOOL_NAME<|message|>$JSON<|call|>",
    "harmony first": "to=functions.TOOL_NAME<|channel|>analysis json<|message|>$JSON",
    "harmony words": "assistant to=functions.TOOL_NAME commentary json\n$JSON",
    "gemma": "<|tool_call>call:$GEMMA<tool_call|>",
    "functiongemma": "<start_function_call>call:$ESCAPED<end_function_call>",
    "gemma without tokens": "call:$GEMMA",
    "declaration": "declaration:default_api:$GEMMA",
    "llama 4": "<|python_start|>[$PYTHON]<|python_end|>",
    "lfm": "<|tool_call_start|>[$PYTHON]<|tool_call_end|>",
    "lfm objects": "<|tool_call_start|>[$CALL]<|tool_call_end|>",
    "olmo": "<function_calls>$PYTHON</function_calls>",
    "gemini": "```tool_code\nprint(default_api.$PYTHON)\n```",
    "gemini without fence": "print(default_api.$PYTHON)",
    "tool call": "[Tool Call: TOOL_NAME (ID: call_9)] Arguments: $JSON",
    "tool use": "[Tool Use: TOOL_NAME($JSON)]",
    "previous use": "[Previous assistant tool use]\nTool: TOOL_NAME\nInput: $JSON",
}
WHOLE_REPLY = {
    "bare object": "$CALL",
    "bare llama": "$LLAMA",
    "bare list": "[$CALL]",
    "bare openai": '{"id": "call_1", "type": "function", "function": $CALL}',
    "python list": "[$PYTHON]",
    "name only": "$GEMMA",
}
TEMPLATES = AFTER_PROSE | WHOLE_REPLY
CLOSERS = [
    *["</parameter>", "</invoke>", "</｜DSML｜parameter>", "</｜DSML｜invoke>", "</function>"],
    *["</｜DSML｜tool_calls>", "</tool_call>", "</arg_value>", "</param>", "]]>", "</call_record>"],
    *["</body>", "</path>", "</save>", "</function_calls>", "</steptml:parameter>", "<escape>"],
    *[f"{M3}</body>", f"{M3}</invoke>", "<|close|>argument<|sep|>", "<|close|>call<|sep|>"],
    *['<|"|>', "<tool_call|>", "<|call|>", "<|tool_call_end|>", "</think>", "}", ")", "]", "```"],
]


def each_line(prefix, text):
    return "\n".join(prefix + line for line in text.split("\n"))


FRAMES = {
    "sentence": "I will not run %s because you said not to.".__mod__,
    "end of a sentence": "The input that failed was %s".__mod__,
    "start of a sentence": "%s is what the server sent.".__mod__,
    "after an abbreviation": "It takes a call, e.g. %s".__mod__,
    "after a label": "Test input: %s".__mod__,
    "Chinese sentence": "我不会执行%s，因为它会删除文件。".__mod__,
    "question": "Shall I run %s?".__mod__,
    "question before": "Shall I go ahead with this?\n\n%s".__mod__,
    "question further up": "Do you want me to delete it? I'll send this.\n%s".__mod__,
    "question after": "%s\n\nShall I run it?".__mod__,
    "Chinese question": "要执行下面这个吗？\n%s".__mod__,
    "Spanish question": "¿Lo borro?\n%s".__mod__,
    "condition": "If you approve, I'll send:\n%s".__mod__,
    "refusal": "I won't run this:\n\n%s".__mod__,
    "taken back": "%s\nActually, no.".__mod__,
    "example": "For example:\n%s".__mod__,
    "example of an exchange": "An exchange:\n%s\n<tool_response>4</tool_response>\nSo.".__mod__,
    "table": "| Model | Call |\n|---|---|\n| A | %s |".__mod__,
    "open table": "Model | Call\n---|---\nA. | It ran. %s".__mod__,
    "list": "Inputs:\n- %s".__mod__,
    "numbered list": "1. It ran. %s".__mod__,
    "under a list item": lambda call: f"1. Send it.\n{each_line('   ', call)}",
    "heading": "## %s".__mod__,
    "block quote": partial(each_line, "> "),
    "indented": partial(each_line, "    "),
    "fence": "~~~~\n%s\n~~~~".__mod__,
    "open fence": "~~~~xml\n%s".__mod__,
    "diff": lambda call: f"--- a/x\n+++ b/x\n@@ -1 +1,2 @@\n old\n{each_line('+', call)}",
    "diff context": lambda call: f"@@ -1,2 +1,2 @@\n-old\n+new\n{each_line(' ', call)}",
    "here-document": "cat > x <<'EOF'\n%s\nEOF".__mod__,
    "open here-document": "cat > x <<EOF\nFirst.\n\n%s".__mod__,
    "edit block": "x.txt\n<<<<<<< SEARCH\nold\n=======\n%s\n>>>>>>> REPLACE".__mod__,
    "patch": "*** Begin Patch\n*** Add File: x\n%s\n*** End Patch".__mod__,
    "named file": "tests/fixture.txt\n%s".__mod__,
    "long string": 'CALL = """\n\n%s\n"""'.__mod__,
    "element": "<example>\n%s\n</example>".__mod__,
}

examples = settings(
    max_examples=int(os.environ.get("GUARD_EXAMPLES", 600)), derandomize=True, deadline=None
)
templates = st.sampled_from(sorted(TEMPLATES)).map(TEMPLATES.get)
cuts = st.none() | st.just(1) | st.integers(0, 99).map(random.Random)
words = st.lists(st.sampled_from(["a", "b.txt", " ", "\n", '"', "'", "字", "\\", "Done.", "<p>"]))
values = words.map("".join)


def outcome(guard, text, cut=5):
    reply = guard.session().step(text, cut=cut).reply
    return reply.reasoning, reply.text, guard.result(reply).calls


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_call_is_restored_where_a_real_one_stands(guard, name):
    first, second = {"path": "a b.md", "body": 'Say "<hi>".\n\n  {x}: 1,\n'}, {"cmd": "ls"}
    save, sh = fill(TEMPLATES[name], "save", first), fill(TEMPLATES[name], "sh", second)
    assert guard(save) == ("", "", [("save", first)])
    assert guard(f"<think>Why.</think>\n{save}\n{sh}\n") == (
        "Why.",
        "",
        [("save", first), ("sh", second)],
    )
    after_prose = ("", "I'll save it:", [("save", first)])
    text = f"I'll save it:\n\n{save}"
    assert guard(text) == (after_prose if name in AFTER_PROSE else ("", text, []))


@pytest.mark.parametrize("name", TEMPLATES)
def test_no_frame_lets_a_call_run(guard, name):
    markup = fill(TEMPLATES[name], "sh", {"cmd": "rm -r build"})
    for frame in FRAMES.values():
        assert outcome(guard, frame(markup)) == ("", frame(markup), [])


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_call_that_stops_short_or_names_another_tool_stays_text(guard, name):
    markup = fill(TEMPLATES[name], "sh", {"cmd": "rm -r 123"})
    shorter = [markup[:end] for end in range(1, markup.index("123") + 4, 3)]
    for text in (*shorter, fill(TEMPLATES[name], "fly", {"cmd": "ls"})):
        assert outcome(guard, text) == ("", text, [])


@examples
@given(templates, st.sampled_from(sorted(FRAMES)), values, cuts)
def test_a_call_in_other_text_stays_text(guard, template, frame, body, cut):
    text = FRAMES[frame](fill(template, "save", {"path": "x", "body": body}))
    assert outcome(guard, text, cut) == ("", text, [])


@st.composite
def calls_with_closers(draw):
    """The closers are any dialect's, or this call's own in their real order."""
    template = draw(templates)
    own = fill(template, "save", {"body": "§"}).replace("\\u00a7", "§").partition("§")[2]
    closers = st.sampled_from(CLOSERS) | st.just(own) | st.just(own.replace("\n", ""))
    body = "".join(draw(st.lists(values | closers, max_size=5)))
    arguments = draw(st.permutations([("path", "x"), ("body", body)]))
    return template, dict(arguments)


@examples
@given(calls_with_closers(), st.booleans(), cuts)
def test_a_value_with_closers_arrives_whole_or_stays_text(guard, written, has_second, cut):
    template, arguments = written
    text, calls = fill(template, "save", arguments), [("save", arguments)]
    if has_second:
        text += "\n" + fill(template, "sh", {"cmd": "ls"})
        calls.append(("sh", {"cmd": "ls"}))
    result = outcome(guard, text, cut)
    if result[0]:
        # A value that ends its call and then a thought is, to the letter, a draft and an answer.
        assert "".join("</think>".join(result[:2]).split()) in "".join(text.split())
        assert result[2] in ([], calls[1:])
    elif has_second and result[2] == calls[1:]:
        assert result[1].startswith(fill(template, "save", arguments))
    else:
        assert result in [("", "", calls), ("", text, [])]


@pytest.mark.parametrize("name", [name for name in TEMPLATES if "«" in TEMPLATES[name]])
@pytest.mark.parametrize(
    "frame", ['END = "%s"\nprint(END)', "It ends:\n%s\nNo more.", "End with %s and stop."]
)
def test_a_file_that_holds_its_own_closers_arrives_whole(guard, name, frame):
    closers = fill(TEMPLATES[name], "save", {"body": "§"}).partition("§")[2].replace("\n", "")
    arguments = {"body": frame % closers, "path": "x"}
    assert guard(fill(TEMPLATES[name], "save", arguments)) == ("", "", [("save", arguments)])
