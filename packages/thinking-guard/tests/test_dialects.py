import json

import pytest

from dsh_core import ToolSchema

ARGS = '{"cmd": "42", "wait": 3}'
SH = ("sh", json.loads(ARGS))
NAMED = f'{{"name": "sh", "arguments": {ARGS}}}'
PLAIN = (
    '<invoke name="sh"><parameter name="cmd">42</parameter>'
    '<parameter name="wait">3</parameter></invoke>'
)
QWEN = (
    "<function=sh>\n<parameter=cmd>\n42\n</parameter>\n"
    "<parameter=wait>\n3\n</parameter>\n</function>"
)
GLM_WAIT = "<arg_key>wait</arg_key><arg_value>3</arg_value></tool_call>"
KIMI = f"<|tool_call_begin|>functions.sh:7<|tool_call_argument_begin|>{ARGS}<|tool_call_end|>"
SECTION = "<|tool_calls_section_begin|>%s<|tool_calls_section_end|>"
V3 = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>%s<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
INVOKE = '<｜DSML｜invoke name="sh">%s</｜DSML｜invoke>'
HARMONY = "<|channel|>commentary to=functions.sh <|constrain|>json<|message|>"

SPELLINGS = {
    "dsml json body": INVOKE % f"\n{ARGS}\n",
    "dsml self-closing": INVOKE
    % '<｜DSML｜invoke name="cmd" string="42" />\n<｜DSML｜invoke name="wait" string="3"/>',
    "dsml packed": INVOKE
    % f'<｜DSML｜parameter name="arguments" string="false">{ARGS}</｜DSML｜parameter>',
    "dsml packed as text": INVOKE
    % f'<｜DSML｜parameter name="input" string="true">{ARGS}</｜DSML｜parameter>',
    "dsml garbled wrapper": f"<｜DSML｜tool_ccalls>\n{INVOKE % ARGS}\n</｜DSML｜tool_cs>",
    "dsml unclosed wrapper": f"<｜DSML｜tool>\n{INVOKE % ARGS}",
    "dsml closers only": PLAIN.replace("</", "</｜｜DSML｜｜") + "\n</｜｜DSML｜｜tool_calls>",
    "name element": PLAIN.replace('<invoke name="sh">', "<function>\n<name>sh</name>\n").replace(
        "</invoke>", "</｜DSML｜invoke>"
    ),
    "plain": PLAIN,
    "plain single quotes": PLAIN.replace('"', "'"),
    "minimax indented": f"<minimax:tool_call>{PLAIN}</minimax:tool_call>".replace(
        "><", ">\n        <"
    ),
    "v3": V3 % f"function<｜tool▁sep｜>sh\n```json\n{ARGS}\n```",
    "v3.1": V3 % f"sh<｜tool▁sep｜>{ARGS}",
    "hermes": f"<tool_call>\r\n{NAMED}\r\n</tool_call>",
    "hermes no closer": f"<tool_call>\n{NAMED}",
    "hermes text arguments": f'<tool_call>{{"name": "sh", '
    f'"arguments": {json.dumps(ARGS)}}}</tool_call>',
    "qwen": f"<tool_call>\n{QWEN}\n</tool_call>",
    "qwen bare": QWEN,
    "qwen no closers": f"<tool_call>\n{QWEN}\n</tool_call>".replace("</parameter>\n", ""),
    "qwen one closer": QWEN.replace("</parameter>\n", "", 1),
    "glm": f"<tool_call>sh\n<arg_key>cmd</arg_key>\n<arg_value>42</arg_value>\n{GLM_WAIT}",
    "glm doubled tag": f"<tool_call>sh<arg_key><arg_key>cmd</arg_key>"
    f"<arg_value>42</arg_value>{GLM_WAIT}",
    "glm doubled key": "<tool_call>sh<arg_key>cmd</arg_key><arg_key>cmd</arg_key>"
    f"<arg_value>42</arg_value>{GLM_WAIT}",
    "kimi": SECTION % KIMI,
    "kimi bare": KIMI,
    "kimi spaced": (SECTION % KIMI).replace("|>", "|> ").replace("<|", "\n<|").strip(),
    "kimi filler": SECTION % f" one moment {KIMI} there ",
    "kimi lost tokens": SECTION % f"functions.sh:0{ARGS}",
    "mistral": f"[TOOL_CALLS]sh[ARGS]{ARGS}",
    "mistral id": f"[TOOL_CALLS]sh[CALL_ID]a1b2c3d4e[ARGS]{ARGS}",
    "mistral no token": f"[TOOL_CALLS]sh{ARGS}",
    "mistral array": f"[TOOL_CALLS][{NAMED}]",
    "harmony": f"{HARMONY}{ARGS}<|call|>",
    "hermes trailing comma": f"<tool_call>{NAMED[:-2]},}},}}</tool_call>",
    "hermes missing brace": f"<tool_call>{NAMED[:-1]}\n</tool_call>",
    "hermes extra brace": f"<tool_call>{NAMED}}}</tool_call>",
    "hermes as python": f"<tool_call>{json.loads(NAMED)!r}</tool_call>",
    "hermes bare keys": '<tool_call>{name: "sh", arguments: {cmd: "42", wait: 3}}</tool_call>',
    "gemma parentheses": '<|tool_call>call:sh(cmd: "42", wait: 3)<tool_call|>',
    "harmony no end": f"<|start|>assistant{HARMONY}{ARGS}",
    "harmony role first": "<|start|>assistant to=functions.sh"
    f"<|channel|>commentary json<|message|>{ARGS}<|call|>",
}


@pytest.mark.parametrize("markup", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_is_restored_alone_and_in_pairs(guard, markup):
    assert guard(f"On it.\n{markup}") == ("", "On it.", [SH])
    reply = guard.session().step(f"{markup}\n{markup}").reply
    assert guard.result(reply) == ("", "", [SH, SH])
    assert reply.finish.kind == "tool-calls"
    assert len(reply.content) == 2


@pytest.mark.parametrize("markup", SPELLINGS.values(), ids=SPELLINGS)
def test_a_call_that_stops_short_of_its_last_value_stays_text(guard, markup):
    session = guard.session()
    for end in range(1, markup.rindex("3") + 2, 3):
        assert guard.result(session.step(markup[:end], cut=16).reply) == (
            "",
            markup[:end].strip(),
            [],
        )


@pytest.mark.parametrize(
    ("mark", "wrapper"),
    [
        ("｜DSML｜", "function_calls"),
        ("｜DSML｜ ", "calls"),
        ("|DSML|", "toolcalls"),
        ("｜｜DSML｜｜", "tool_calls"),
        ("｜｜DSML｜｜ ", ""),
        (" | DSML | ", "tool_calls"),
        (" | | DSML | | ", "tool_calls"),
        ("‖DSML‖", "tool"),
    ],
)
def test_dsml_bars_and_wrappers(guard, mark, wrapper):
    markup = guard.dsml("sh", mark, wrapper, cmd="42", wait=3)
    assert guard(f"Before.\n{markup}\nAfter.") == ("", "Before.\n\nAfter.", [SH])


@pytest.mark.parametrize(
    "markup",
    [
        "<tool_call>ping</tool_call>",
        '<tool_call>{"name": "ping"}</tool_call>',
        '<invoke name="ping"/>',
        "<function=ping>\n</function>",
    ],
)
def test_a_call_may_be_only_a_name(guard, markup):
    assert guard(markup).calls == [("ping", {})]


@pytest.mark.parametrize(
    "body",
    [
        ' &lt;a&gt; \\n "x" \n',
        "</tool_call> </think> ``` <b> ]}",
        f"<tool_call>\n{QWEN}\n</tool_call>",
        f"Example: {PLAIN}",
        f"<tool_call>sh{GLM_WAIT}",
        "grep '<parameter=x>' notes",
        'Start with <parameter=KEY> or <parameter name="KEY"> on a line.',
        "<function>f</function>\n<p>\0\ud83d",
    ],
)
def test_values_arrive_exactly(guard, body):
    for markup in (
        guard.dsml("save", body=body),
        f'<invoke name="save"><parameter name="body">{body}</parameter></invoke>',
        f"<function=save>\n<parameter=body>\n{body}\n</parameter>\n</function>",
        f"<tool_call>save<arg_key>body</arg_key><arg_value>{body}</arg_value></tool_call>",
        f"<tool_call>{json.dumps({'name': 'save', 'arguments': {'body': body}})}</tool_call>",
    ):
        reply = guard.session().step(markup, cut=1).reply
        assert guard.result(reply) == ("", "", [("save", {"body": body})])


def test_an_emoji_cut_between_deltas_is_whole_in_the_call(guard):
    reply = guard.session().step(guard.dsml(cmd="\ud83d\ude80"), cut=1).reply
    assert reply.tool_calls[0].arguments == '{"cmd": "🚀"}'


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "null", "null"),
        ({"type": ["string", "null"]}, "null", None),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, '["a"]', ["a"]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "7", "7"),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"type": "boolean"}, "True", True),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "number"}, "1e999", "1e999"),
        ({}, "[1]", [1]),
        (True, "a b", "a b"),
    ],
)
def test_untyped_values_follow_the_schema(guard, schema, text, value):
    tools = [ToolSchema("t", {"properties": {"input": schema}})]
    markup = f'<invoke name="t"><parameter name="input">{text}</parameter></invoke>'
    assert guard.result(guard.session(tools=tools).step(markup).reply).calls == [
        ("t", {"input": value})
    ]


@pytest.mark.parametrize(
    "text",
    [
        '<invoke name="sh"><arg>ls</arg></invoke>',
        '<invoke name="sh"><parameter name="cmd">a</parameter></invoke></parameter></invoke>',
        '<invoke name="sh"><parameter name="cmd">a</parameter><parameter name="cmd"/></invoke>',
        '<tool_call>{"name": "sh", "arguments": {"cmd": "ls",</tool_call>',
        r'<tool_call>{"name": "sh", "arguments": {"cmd": "dir C:\new\dir"}}</tool_call>',
        r'<tool_call>{"name": "sh", "arguments": {"cmd": "grep \bx\d a"}}</tool_call>',
        '{"name": "sh", "parameters": {"type": "object", "properties": {}}}',
        '{"name": "ping"}',
        r'<tool_call>{"name": "sh", "arguments": {"cmd": "del .\src\new.txt"}}</tool_call>',
        r'<tool_call>{"name": "sh", "arguments": {"cmd": "echo \alpha \nu"}}</tool_call>',
        r'<tool_call>{"name": "sh", "arguments": {"cmd": "\\host\share"}}</tool_call>',
        '<function name="sh"><param name="fd">int</param></function>',
        f"{PLAIN}\n\nI did not run it. It ends with\n</parameter>\n</invoke>",
        f"{PLAIN}\n</function_calls>\n</parameter>\n</invoke>\n</function_calls>",
        f"{QWEN}\n\nThat is an example. Each call ends with </function>",
        "<function=save>\n<parameter=body>\n<function>f</function>",
        "<function=save>\n<parameter=body>\nSee <parameter=path> here\n</parameter>\n"
        "<parameter=path>\nx\n</parameter>\n</function>",
        '```json\n{"name": "sh", "arguments": {"cmd": "ls"}}\n```',
        '[sh("ls")]',
        '[sh(cmd="ls", **more)]',
        '[sh(cmd=open("x").read())]',
        "[sh(cmd=" + "[" * 3000 + "]" * 3000 + ")]",
        'sh(cmd="ls")',
        "<sh><verb>ls</verb></sh>",
        '<tool_call>{"name": "sh", "cmd": "ls"}</tool_call>',
        '<tool_call>{"name": "sh", "arguments": [1]}</tool_call>',
        '<tool_call>{"name": "sh", "arguments": {"cmd": ls}}</tool_call>',
        "<tool_call>sh<arg_key>cmd</arg_key></tool_call>",
        "[TOOL_CALLS]sh[ARGS]" + '{"a":' * 3000 + "1" + "}" * 3000,
        f'<｜DSML｜invoke name="save"><｜DSML｜parameter name="body" string="true">\n{QWEN}\n',
    ],
    ids=lambda text: text[:60],
)
def test_broken_markup_stays_text(guard, text):
    assert guard.result(guard.session().step(text, cut=50).reply) == ("", text.strip(), [])


@pytest.mark.parametrize(
    ("markup", "arguments"),
    [
        ("[t(a=[1, -2.5], b={'c': None}, d=true)]", {"a": [1, -2.5], "b": {"c": None}, "d": True}),
        ("[t(a='''x'\n''', b=r'\\n', d='\\d\\x41')]", {"a": "x'\n", "b": "\\n", "d": "\\dA"}),
        (r'<tool_call>{"name": "t", "arguments": {"b": "x\ny = \d+"}}', {"b": "x\ny = \\d+"}),
        (
            '<invoke name="t"><parameter name="b">1\n2</parameter></invoke>\n3'
            "</parameter></invoke>",
            {"b": "1\n2</parameter></invoke>\n3"},
        ),
        ("call:t{b:1.10}", {"b": "1.10"}),
        ("[t(a='two\nlines')]", {"a": "two\nlines"}),
        ('call:t{a:[{b:<|"|>},<|"|>}],d:null}', {"a": [{"b": "},"}], "d": None}),
        ("declaration:default_api:t{b:ls -l, src,a:[1]}", None),
        ("declaration:default_api:t{b:ls -l, src,d:4}", {"b": "ls -l, src", "d": 4}),
        (
            '@<invoke name="t">@<a>@<item>@<n>1@</n>@</item>@<item>x@</item>@</a>@</invoke>',
            {"a": [{"n": 1}, "x"]},
        ),
    ],
)
def test_nested_and_literal_values(guard, markup, arguments):
    tools = [ToolSchema("t", {"properties": {"a": {}, "b": {"type": "string"}, "d": {}}})]
    result = guard(markup.replace("@", "]<]minimax[>["), tools=tools)
    assert result.calls == ([("t", arguments)] if arguments else [])


def test_llama_joins_calls_with_semicolons(guard):
    assert guard(f"<|python_tag|>{NAMED}; {NAMED}<|eom_id|>") == ("", "", [SH, SH])


def test_calls_of_two_dialects_stay_apart(guard):
    assert guard(f"{PLAIN}\n<tool_call>\n{QWEN}\n</tool_call>").calls == [SH, SH]
