"""What is moved, what stays, and what a stub says."""

import json

import pytest

from dsh_core import Message, Opaque, Text
from dsh_core.engine import ClientCalls, Done
from dsh_core.testing import call

MARKER = "[ctx-externalized]"
CODE = "".join(f"    total += {n} * price\n" for n in range(60))
STUB = f"{MARKER} write content: a.py (9120 chars; longtask_read id=2cf8b462)"


def aged(t):
    t.read(2, 10)
    return t.sent()


def test_a_stub_gives_the_tool_its_subject_and_names_shown_nowhere_else(eager):
    t = eager()
    t.run.user("Look at parse_header.")
    t.use("view", f"def parse_header():\n    loadRows('rows.yaml')\n{CODE}", path="/src/a.py")
    t.use("sh", CODE + "done", cmd="cd /src && make test")
    aged(t)
    first, second = t.stubs()
    assert first.startswith(f"{MARKER} view result: a.py; has loadRows rows.yaml (")
    assert second.startswith(f"{MARKER} sh result: make test (")


@pytest.mark.parametrize(
    "secret",
    ["DB_PASSWORD=hunterTwo", "https://ann:hunterTwo@host/x", "mysql -u root -phunterTwo db"],
)
def test_a_stub_repeats_no_secret(eager, secret):
    t = eager()
    t.use("fetch", f"{secret}\n{CODE}")
    t.use("sh", CODE, command=secret)
    aged(t)
    assert len(t.stubs()) == 2
    assert "hunter" not in "".join(t.stubs()) + t.run.tool("longtask_read")


def test_bulk_in_a_call_goes_and_its_shape_stays(eager):
    t = eager()
    edits = [{"oldText": "x", "newText": CODE}]
    t.use("change", "ok", path="a.py", edits=edits, force=True)
    t.use("patcher", "ok", input=f"*** Begin Patch\n*** Add File: src/b.py\n{CODE}")
    edit, patch = (json.loads(m.tool_calls[0].arguments) for m in aged(t)[1:4:2])
    stub = edit["edits"][0]["newText"]
    assert edit == {"path": "a.py", "edits": [{"oldText": "x", "newText": stub}], "force": True}
    assert t.run.tool("longtask_read", id=stub[-9:-1]).endswith(f"]\n{CODE}")
    assert patch["input"].startswith(f"{MARKER} patcher input: b.py (")


def test_a_caption_stays_between_its_images(eager):
    t = eager()
    image = Opaque("image", extra={"data": "x" * 5000})
    (made,) = t.run.step(call("shots")).reply.tool_calls
    blocks = (Text(CODE), image, Text("After the click:"), image)
    t.run.conversation.add(Message(blocks, role="tool", tool_call_id=made.id))
    stub, *rest = aged(t)[2].content
    assert stub.text.startswith(MARKER)
    assert tuple(rest) == blocks[1:]


@pytest.mark.parametrize(
    ("tool", "arguments", "start"),
    [
        ("Skill", {"name": "db"}, ""),
        ("update_plan", {"plan": CODE}, ""),
        ("write_todos", {"todos": [CODE]}, ""),
        ("AskUserQuestion", {}, ""),
        ("read", {"path": "/home/ann/skills/db/SKILL.md"}, ""),
        ("shell", {"command": ["bash", "-lc", "sed -n 1,200p AGENTS.md"]}, ""),
        ("Edit", {"file_path": "a.py"}, "The user doesn't want to proceed. They said:\n"),
    ],
)
def test_instructions_stay(eager, tool, arguments, start):
    t = eager(trimResults=True)
    t.use("read", CODE.upper(), path="other.py")
    t.use(tool, f"{start}Never touch migrations/.\n{CODE}", **arguments)
    t.read(40, 10)
    assert t.sent()[3:5] == tuple(t.run.session.history.messages[3:5])
    assert len(t.stubs()) == 1


def test_keep_tools_takes_the_place_of_the_defaults(eager):
    t = eager(keepTools=["RULE*"])
    t.use("rulebook", CODE)
    t.use("Skill", CODE)
    assert [MARKER in m.text for m in aged(t)[2:5:2]] == [False, True]


def test_the_last_two_answers_stay(eager):
    t = eager()
    for number in range(3):
        t.answer(f"Plan {number}: {CODE}")
    assert [MARKER in m.text for m in aged(t)[1:6:2]] == [True, False, False]


def test_a_file_stays_while_the_model_comes_back_to_it(eager):
    t = eager(keepRecentMessages=4, workingFileSteps=4)
    t.use("open", CODE, path="/src/a.py")
    for _ in range(10):
        t.use("sh", "1", command="grep -c total a.py")
    assert not t.stubs()
    t.use("sh", "1", command="grep -c total a.py")
    assert len(t.stubs()) == 1


@pytest.mark.parametrize(
    "made",
    [
        call("write", path="a.py", content=STUB),
        call("edit", path="a.py", edits=[{"old": "x", "new": STUB}]),
        call("patch", input=f"*** Begin Patch\n*** Add File: a.py\n+{STUB}\n*** End Patch"),
    ],
)
def test_a_call_that_imitates_a_stub_is_denied_and_at_last_stopped(task, made):
    t = task()
    t.run.step(made)
    assert "real text" in t.sent()[-1].text
    t.run.step(made)
    assert isinstance(t.run.step(made).outcome, Done)
    assert "placeholder" in t.run.session.history.messages[-1].text


def test_a_file_written_from_a_trimmed_read_is_denied(task):
    t = task()
    t.use("read", CODE, path="a.py")
    trimmed = t.use("read", CODE, path="b.py")
    t.run.step(call("write", path="b.py", content=f"{trimmed}\n{CODE}"))
    assert t.sent()[-1].is_error


@pytest.mark.parametrize(
    "made",
    [
        call("sh", command=f"grep -rnF '{STUB}' src"),
        call("grep", pattern=STUB),
        call("edit", path="a.md", old_string=STUB, new_string=STUB.replace("a.py", "b.py")),
        call("patch", input=f"*** Begin Patch\n*** Update File: a.md\n {STUB}\n-a\n+b"),
        call("edit", path="a.py", old_string=STUB, new_string="pass"),
        call("write", path="notes.md", content=f"A stub looks like this:\n\n{STUB}\n\n{CODE}"),
        call("write", path="a.py", content=f'MARKER = "{MARKER}"'),
    ],
)
def test_a_call_that_only_mentions_a_stub_runs(task, made):
    assert isinstance(task().run.step(made).outcome, ClientCalls)


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "cat .cursorrules"},
        {"command": "/bin/cat AGENTS.md"},
        {"path": "CONVENTIONS.md"},
        {"path": ".clinerules/style.md"},
        {"path": ".claude/commands/ship.md"},
    ],
)
def test_other_agents_rule_files_stay(eager, arguments):
    t = eager()
    t.use("any", CODE, **arguments)
    t.read(40, 10)
    assert not t.stubs()


@pytest.mark.parametrize("cut", [None, 7, 5000])
@pytest.mark.parametrize("place", ["{note}\n{code}", "{code}\n{note}"])
def test_a_call_too_long_to_wait_for_is_stopped_if_it_holds_a_stub(task, cut, place):
    t = task()
    t.use("read", CODE, path="a.py")
    trimmed = t.use("read", CODE, path="b.py")
    code = "".join(f"value_{number} = {number}\n" for number in range(3000))
    quoting = call("write", path="b.py", content=place.format(note=MARKER, code=code))
    assert t.run.step(quoting, cut=cut).outcome.calls[0].arguments == quoting.arguments
    t.run.results("Written.")
    made = call("write", path="b.py", content=place.format(note=trimmed, code=code))
    streamed = t.run.step(made, cut=cut)
    assert isinstance(streamed.outcome, Done)
    assert "placeholder" in streamed.shown
    assert all(sent.arguments != made.arguments for sent in streamed.reply.tool_calls)
