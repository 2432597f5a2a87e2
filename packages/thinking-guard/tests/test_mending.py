"""Structured calls are mended where nothing has to be invented, and left alone otherwise."""

import json
import random
import re
from itertools import chain
from types import SimpleNamespace

import pytest

from dsh_core import (
    BlockEnd,
    BlockStart,
    Continue,
    Deny,
    Finish,
    Opaque,
    PluginSpec,
    Route,
    ToolCall,
    ToolCallDelta,
    ToolSchema,
    hookimpl,
)
from dsh_core.engine import Again, Done
from dsh_core.testing import ScriptedSession, call, check_any_cut, check_any_fault, reply_chunks
from dsh_thinking_guard import plugin

PLUGINS = {"thinking-guard": plugin}
STRING = {"type": "string"}
INTEGER = {"type": "integer"}
PLAN = {
    "$defs": {
        "Step": {"type": "object", "properties": {"done": {"type": "boolean"}, "id": STRING}}
    },
    "properties": {
        "steps": {"type": "array", "items": {"$ref": "#/$defs/Step"}},
        "limit": {"anyOf": [INTEGER, {"type": "null"}]},
        "size": {"allOf": [INTEGER]},
        "either": {"type": ["integer", "string"]},
        "unknown": {"anyOf": [INTEGER, {"$ref": "other.json"}]},
        "loop": {"$ref": "#/properties/loop"},
    },
}
TOOLS = [
    ToolSchema("sh", {"properties": {"cmd": STRING, "wait": INTEGER}, "required": ["cmd"]}),
    ToolSchema(
        "save", {"properties": {"path": STRING, "body": STRING}, "required": ["path", "body"]}
    ),
    ToolSchema("make_plan", PLAN),
    *map(ToolSchema, ["ping", "get_url", "getUrl"]),
]
LONG = 'A line with "quotes", é and 字.\n' * 200
LONG_JSON = json.dumps(LONG)


def session(plugins=PLUGINS, **settings):
    made = ScriptedSession(plugins, tools=TOOLS, settings={"thinking-guard": settings})
    made.user("Go on.")
    return made


def calls_of(reply):
    return [(made.name, made.arguments) for made in reply.tool_calls]


def mended(name, arguments, finish=None):
    blocks = [ToolCall("", name, arguments)]
    return calls_of(check_any_cut(PLUGINS, *blocks, finish=finish, tools=TOOLS))


BROKEN = [
    ("sh", '{"cmd":"ls",}', [{"cmd": "ls"}]),
    ("sh", '{"cmd":"ls"', [{"cmd": "ls"}]),
    ("sh", '{"cmd":"ls"}}', [{"cmd": "ls"}]),
    ("sh", '{"cmd":"a\n\tb"}', [{"cmd": "a\n\tb"}]),
    ("sh", r'{"cmd":"grep \d+"}', [{"cmd": r"grep \d+"}]),
    ("sh", "{cmd: 'it \"is\"', wait: 3}", [{"cmd": 'it "is"', "wait": 3}]),
    ("sh", '{“cmd”:“echo "a" b”}', [{"cmd": 'echo "a" b'}]),
    ("sh", '{"cmd":"echo “a”",}', [{"cmd": "echo “a”"}]),
    ("sh", '{"cmd":"git commit -m "a b"","wait":1}', [{"cmd": 'git commit -m "a b"', "wait": 1}]),
    ("sh", '{"cmd":"他说"好"了"}', [{"cmd": '他说"好"了'}]),
    ("sh", '```json\n{"cmd":"ls"}\n```', [{"cmd": "ls"}]),
    ("sh", '{"cmd":"ls"}<|call|>', [{"cmd": "ls"}]),
    ("sh", json.dumps('{"cmd":"ls"}'), [{"cmd": "ls"}]),
    ("sh", '{"arguments":{"cmd":"ls"}}', [{"cmd": "ls"}]),
    ("ping", "", [{}]),
    ("sh", '{"cmd":"a"}\n{"cmd":"b",}', [{"cmd": "a"}, {"cmd": "b"}]),
    ("sh", '{"cmd":"a"}{"cmd": "a"}', [{"cmd": "a"}]),
    ("sh", '{}{"cmd":"a"}', [{"cmd": "a"}]),
    ("sh", '{"cmd":"a"}{"cmd":"a","wait":1}', [{"cmd": "a", "wait": 1}]),
    ("sh", '{"cmd":"12","wait":"12"}', [{"cmd": "12", "wait": 12}]),
    ("make_plan", '{"limit":"null"}', [{"limit": None}]),
    (
        "make_plan",
        json.dumps({"steps": '[{"done": "True", "id": "1"}]'}),
        [{"steps": [{"done": True, "id": "1"}]}],
    ),
    ("sh", json.dumps({"cmd": "\nls\n</parameter>\n</function>"}), [{"cmd": "ls"}]),
    ("sh", json.dumps({"cmd": "ls</｜DSML｜parameter></｜DSML｜invoke>"}), [{"cmd": "ls"}]),
    (
        "sh",
        json.dumps({"cmd": "ls</arg_value><arg_key>wait</arg_key><arg_value>5</arg_value>"}),
        [{"cmd": "ls", "wait": 5}],
    ),
    ("save", f'{{"path":"a","body":{LONG_JSON},}}', [{"path": "a", "body": LONG}]),
    ("save", f'{{"path":"a","body":{LONG_JSON}', [{"path": "a", "body": LONG}]),
    (
        "save",
        f'{{"path":"a","body":{LONG_JSON[:-1]}\n{LONG_JSON[1:]}}}',
        [{"path": "a", "body": f"{LONG}\n{LONG}"}],
    ),
    (
        "save",
        json.dumps({"body": f'{LONG}</body>\n<parameter name="path">a'}, ensure_ascii=False),
        [{"body": LONG, "path": "a"}],
    ),
    (
        "save",
        json.dumps({"path": f'a</parameter>\n<parameter name="body">{LONG}'}),
        [{"path": "a", "body": LONG}],
    ),
    (
        "save",
        f'{{"path":"a","body":{LONG_JSON}}}{{"path":"b","body":{LONG_JSON}}}',
        [{"path": "a", "body": LONG}, {"path": "b", "body": LONG}],
    ),
    ("make_plan", json.dumps({"steps": json.dumps([{"id": LONG}])}), [{"steps": [{"id": LONG}]}]),
]


@pytest.mark.parametrize(("name", "sent", "wanted"), BROKEN, ids=range(len(BROKEN)))
def test_a_slip_is_mended_only_if_the_reply_was_not_cut(name, sent, wanted):
    assert [json.loads(arguments) for _, arguments in mended(name, sent)] == wanted
    cut = session().step(ToolCall("", name, sent), finish="max-tokens")
    assert calls_of(cut.reply) == [(name, sent)]


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("sh", '{"cmd":"rm -rf /srv/'),
        ("sh", '{"cmd":"a","wait":1'),
        ("sh", '{"cmd":"a",'),
        ("sh", '{"cmd":"a","b":"}'),
        ("sh", '{"cmd":"ls" "-l"}'),
        ("sh", '{"cmd":"a" + "b"}'),
        ("sh", '{"cmd":"a" "wait":1}'),
        ("sh", '{"cmd":"a”}'),
        ("sh", r'{"cmd":"dir C:\temp\data"}'),
        ("sh", '{"cmd":"a"}{"cmd":"b'),
        ("sh", '{"cmd":"a"}{"path":"b"}'),
        ("sh", '{"cmd":"a"} unless it is there'),
        ("sh", '{"cmd":7,"wait":"1.5"}'),
        ("sh", '{"cmd":"git commit -m "'),
        ("sh", r'{"cmd":"grep \.\.\/ a.ts"}'),
        ("sh", '{"cmd":"a","wait":"3 s"}'),
        ("save", '{"path":"a"'),
        ("make_plan", '{"either":"1","unknown":"1","loop":"1","other":"1","steps":"[1,"}'),
        ("make_plan", '{"steps":' + "[" * 5000),
        ("save", json.dumps({"path": "a", "body": "<body>x</body></invoke>"})),
        ("save", json.dumps({"path": "a", "body": "x</body>\n</html>"})),
        ("save", json.dumps({"path": "a", "body": 'x</parameter><parameter name="path">y'})),
        ("sh", json.dumps({"cmd": "</parameter></invoke>"})),
        ("GET_URL", "{}"),
        ("shell", '{"cmd":"a"}'),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_in_doubt_stays(name, sent):
    assert calls_of(session().step(ToolCall("", name, sent)).reply) == [(name, sent)]


def test_markup_that_the_model_was_shown_is_content():
    chat = session()
    chat.user("The template ends in </parameter></invoke>. Change that line.")
    edit = call("save", path="a", body="new</parameter></invoke>")
    assert calls_of(chat.step(edit).reply) == [("save", edit.arguments)]


@pytest.mark.parametrize(
    "name", ["MakePlan", "make-plan", "functions.make_plan:2", "make_plan<|channel|>json"]
)
def test_a_name_is_corrected(name):
    assert mended(name, "{}") == [("make_plan", "{}")]
    assert mended(name, "{}", finish="max-tokens") == [(name, "{}")]


def as_received(chunks):
    """The stream, whatever the size of its calls' deltas."""
    return [
        item
        for chunk in chunks
        for item in (
            [
                *filter(None, [chunk.name]),
                *[(chunk.index, chunk.id, c) for c in chunk.arguments_delta],
            ]
            if isinstance(chunk, ToolCallDelta)
            else [chunk]
        )
    ]


def through_pipeline(chunks, chat=None):
    chat = chat or session()
    pipeline = chat.session.pipeline(chat.request())
    return pipeline, [list(pipeline.feed(chunk)) for chunk in chunks]


@pytest.mark.parametrize(
    "finish", [Finish("stop", {"finishReason": "content_filter"}), Finish("error")]
)
def test_nothing_of_a_filtered_or_dropped_reply_is_made_fit_to_run(finish):
    *chunks, _ = reply_chunks(ToolCall("a", "SH", '{"cmd":"ls"'))
    pipeline, _ = through_pipeline([*chunks, finish])
    assert calls_of(pipeline.reply) == [("SH", '{"cmd":"ls"')]
    assert pipeline.reply.finish.kind == finish.kind


def test_a_valid_call_goes_on_at_its_end_and_a_long_one_while_it_arrives():
    chunks = reply_chunks(call("sh", cmd="ls"), call("save", path="a", body=LONG))
    chat = session()
    _, outputs = through_pipeline(chunks, chat)
    assert as_received(chain(*outputs)) == as_received(chunks)
    assert not chat.reported("repair")
    sent = behind = 0
    for chunk, out in zip(chunks, outputs, strict=True):
        sent += len(getattr(chunk, "arguments_delta", ""))
        sent -= sum(len(getattr(passed, "arguments_delta", "")) for passed in out)
        behind = max(behind, sent)
        assert not (isinstance(chunk, BlockEnd) and sent)
    assert behind < 1100


def test_a_call_that_the_adapter_has_mended_in_its_end_stays_so():
    whole = ToolCall("a", "sh", '{"cmd":"ls"}')
    chunks = [BlockStart(0, "tool-call"), ToolCallDelta(0, "a", "{cmd:'ls'}", "sh")]
    chat = session()
    pipeline, _ = through_pipeline([*chunks, BlockEnd(0, whole), Finish("tool-calls")], chat)
    assert (pipeline.reply.tool_calls, chat.reported("repair")) == ([whole], [])


def test_a_string_that_the_adapter_has_closed_is_not_made_fit_to_run():
    cut = '{"cmd": "rm -rf /srv/'
    chunks = [BlockStart(0, "tool-call"), ToolCallDelta(0, "a", cut, "SH")]
    end = BlockEnd(0, ToolCall("a", "SH", '{"cmd":"rm -rf /srv/"}'))
    pipeline, _ = through_pipeline([*chunks, end, Finish("tool-calls")])
    assert calls_of(pipeline.reply) == [("sh", cut)]


@pytest.mark.parametrize(("model", "second"), [("m", "[A-Za-z0-9]{9}"), ("kimi-k2", r"\S+sh:2")])
def test_a_repeated_id_is_replaced_in_the_form_that_the_model_needs(model, second):
    chat = session()
    chat.route = Route("test", model)
    calls = [ToolCall("functions.sh:0", "sh", f'{{"cmd":"{cmd}"}}') for cmd in "ab"]
    first, other = chat.step(*calls).reply.tool_calls
    assert first.id == "functions.sh:0"
    assert re.fullmatch(second, other.id)


def test_a_mended_call_keeps_its_signature():
    signature = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    broken = ToolCall("a", "SH", '{"cmd":"ls",}', extra=signature)
    (made,) = session().step(broken).reply.tool_calls
    assert (made.id, made.name, made.extra) == ("a", "sh", signature)


def test_a_call_with_no_name_is_asked_for_twice_and_then_the_person_is_told():
    chat = session()
    steps = [chat.step(ToolCall("", "", '{"cmd":"ls"}')) for _ in range(3)]
    assert [type(step.outcome) for step in steps] == [Again, Again, Done]
    assert "had no tool name" in steps[1].request.messages[-1].text
    assert "no name" in steps[2].shown
    assert not any(step.reply.tool_calls for step in steps)


def test_a_plugin_that_retries_empty_replies_does_not_renew_the_tries():
    asks_again = SimpleNamespace(llm_reply=hookimpl(lambda reply: Continue("Say something.")))
    chat = session(PLUGINS | {"asks-again": asks_again})
    steps = [chat.step(ToolCall("", "", '{"cmd":"ls"}')) for _ in range(3)]
    assert [type(step.outcome) for step in steps] == [Again, Again, Done]


def test_full_width_punctuation_between_values_is_mended():
    assert mended("sh", "{“cmd”：“echo 甲，乙：”，“wait”：1}") == [
        ("sh", '{"cmd":"echo 甲，乙：","wait":1}')
    ]


def test_a_type_is_found_behind_all_of():
    assert mended("make_plan", '{"size":"3"}') == [("make_plan", '{"size":3}')]


def test_calls_beside_one_with_no_name_run():
    chat = session()
    assert calls_of(chat.step(call("ping"), ToolCall("", "", '{"a":1}')).reply) == [("ping", "{}")]
    chat.results("pong")
    assert "had no tool name" in chat.request().messages[-1].text


def test_a_name_may_be_in_the_id_or_in_the_call_before():
    in_id = session().step(ToolCall("functions.ping:0", "", "{}"))
    assert calls_of(in_id.reply) == [("ping", "{}")]
    parted = session().step(ToolCall("", "sh", ""), ToolCall("", "", '{"cmd":"ls"}'))
    assert calls_of(parted.reply) == [("sh", '{"cmd":"ls"}')]


def test_the_finish_stays_beside_a_block_that_may_be_a_call():
    step = session().step(Opaque("server_tool_use"), finish="tool-calls")
    assert step.reply.finish.kind == "tool-calls"


@pytest.mark.parametrize("padding", ["", " " * 5000])
def test_a_required_veto_judges_the_mended_calls(padding):
    seen = []

    @hookimpl
    def tool_call(call):
        seen.append((call.name, json.loads(call.arguments)["cmd"].strip()))
        return Deny("No.") if seen[-1] == ("sh", "rm x") else None

    spec = hookimpl(lambda: PluginSpec(required=True, order=1))
    chat = session(PLUGINS | {"a-veto": SimpleNamespace(plugin_spec=spec, tool_call=tool_call)})
    step = chat.step(ToolCall("", "SH", f'{{"cmd":"ls{padding}"}}{{cmd:"rm x"}}'))
    assert seen == [("sh", "ls"), ("sh", "rm x")]
    assert [json.loads(made.arguments)["cmd"].strip() for made in step.outcome.calls] == ["ls"]


def test_it_reports_and_has_a_switch():
    broken = ToolCall("", "SH", '{"cmd":"ls","wait":"1",}')
    chat = session()
    chat.step(broken, finish="stop")
    assert chat.reported("repair") == [
        "tool name corrected",
        "JSON of a call mended",
        "argument given its declared type",
        "finish reason corrected",
    ]
    for settings, reports in (({"mendCalls": False}, 0), ({"reportOnly": True}, 4)):
        chat = session(**settings)
        reply = chat.step(broken, finish="stop").reply
        assert (calls_of(reply), reply.finish.kind) == ([("SH", broken.arguments)], "stop")
        assert len(chat.reported("repair")) == reports


def test_a_fault_loses_no_call():
    blocks = ["Saving.", call("sh", cmd="ls"), call("save", path="a", body=LONG[:1500]), "Done."]
    check_any_fault(PLUGINS, *blocks, cut=150, tools=TOOLS)


PIECES = [*"\"'\\{}[],: \n“”é😀", "\\d", '"}', "true", "a b", "```", "<|end|>", "</p>", "12"]


def any_value(rng, depth=0):
    kind = rng.randrange(4 if depth > 2 else 6)
    if kind < 2:
        return "".join(rng.choices(PIECES, k=rng.randrange(8)))
    if kind < 4:
        return rng.choice([True, False, None, 0, -125, 1.5e-7, 10**20])
    values = [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if kind == 4 else {f"k{at}": value for at, value in enumerate(values)}


def any_arguments(rng, size):
    body = "".join(rng.choices(PIECES, k=size))
    value = {"cmd": body, **{f"k{at}": any_value(rng) for at in range(rng.randrange(4))}}
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))


def test_valid_json_is_never_changed_however_the_stream_is_cut():
    rng = random.Random(1)
    for _ in range(60):
        made = [call_with(any_arguments(rng, rng.choice([3, 30, 900]))) for _ in range(2)]
        chunks = reply_chunks(*made, cut=rng.choice([1, 700, None, rng]))
        _, outputs = through_pipeline(chunks)
        assert as_received(chain(*outputs)) == as_received(chunks)


def call_with(arguments):
    return ToolCall("", "sh", arguments)


def test_a_prefix_that_ends_inside_a_value_is_never_completed():
    rng = random.Random(2)
    closed = 0
    for _ in range(25):
        chat = session()
        request = chat.request()
        text = any_arguments(rng, 6)
        for end in range(1, len(text)):
            pipeline = chat.session.pipeline(request)
            list(pipeline.stream(reply_chunks(call_with(text[:end]), cut=None)))
            ((_, arguments),) = calls_of(pipeline.reply)
            if arguments != text[:end]:
                # Only the last brace may be added, after a whole value of the object.
                assert arguments == text[:end] + "}"
                assert not text[end - 1].isdigit()
                members = list(json.loads(arguments).items())
                assert members == list(json.loads(text).items())[: len(members)]
                closed += 1
    assert closed
