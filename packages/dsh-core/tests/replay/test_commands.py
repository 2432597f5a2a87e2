import json
import os
import shlex
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from pydantic import BaseModel

from dsh_core import (
    Finding,
    Host,
    Inject,
    PluginSpec,
    Settings,
    TextDelta,
    Tool,
    ToolError,
)
from dsh_core.cli.main import cli
from dsh_core.frontends.replay import terminal

ESCAPES = "\x1b]0;title\x07\x9b2J\r\u202e"
CHAT = [
    {"role": "user", "content": f"Say it{ESCAPES}"},
    {"role": "assistant", "content": "word " * 100 + f"teh end{ESCAPES}"},
    {"role": "user", "content": "Thanks."},
    {"role": "assistant", "content": "Bye."},
]


class ToySettings(Settings):
    note: str = ""
    seen_models: tuple[str, ...] = ()


class Look(BaseModel):
    query: str
    limit: int = 1
    tags: list[str] = []


class Speller:
    order, held = 100, 0

    def feed(self, chunk):
        if isinstance(chunk, TextDelta):
            return [replace(chunk, text=chunk.text.replace("teh", "the"))]
        return None


def look(ctx, arguments):
    print("noise")
    if arguments.query == "fail":
        raise ToolError("nothing found")
    return json.dumps([ctx.session.messages[-1].text, arguments.model_dump()])


def review(ctx):
    models = list(dict.fromkeys([*ctx.settings.seen_models, ctx.route.model]))
    yield Finding("Title", f"Text{ESCAPES}", {"n": 1}, {"note": "it's $(on)", "seenModels": models})


@pytest.fixture
def run(dsh_home, monkeypatch, plugin):
    """Runs a command in this process, with a toy as the only installed plugin."""
    toy = plugin(
        PluginSpec(
            settings=ToySettings, tools=[Tool("toy_look", "Looks.", Look, look)], review=review
        ),
        llm_stream=lambda: [Speller()],
        agent_pre_step=lambda ctx: [Inject(ctx.settings.note)],
    )
    original = Host.__init__
    monkeypatch.setattr(
        Host, "__init__", lambda self, *_: original(self, {"toy": toy}, strict=True)
    )

    def run(*arguments):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        return SimpleNamespace(code=result.exit_code, out=result.stdout, err=result.stderr)

    return run


@pytest.fixture
def chat(write):
    return write(json.dumps(CHAT).encode(), "chat.json")


def test_json_and_requests(run, chat, tmp_path):
    done = run("replay", chat, "--json", "--requests", tmp_path / "r", "--set", "toy.note=Hi")
    report = json.loads(done.out)
    assert report["counts"] == {"turns": 2, "steps": 2, "toolCalls": 0, "compactions": 0}
    assert [(e["plugin"], e["kind"], e["text"]) for e in report["effects"]] == [
        ("toy", "inject", "Hi"),
        ("toy", "repair", "changed the reply"),
        ("toy", "inject", "Hi"),
    ]
    assert [(f["plugin"], f["data"]) for f in report["findings"]] == [("toy", {"n": 1})]
    lines = (tmp_path / "r").read_bytes().splitlines()
    assert [json.loads(line)["messages"] for line in lines] == [CHAT[:1], CHAT[:3]]


def test_the_report_shows_the_change_and_no_control_character(run, chat):
    out = run("replay", chat, "--set", f"toy.note={ESCAPES}x").out
    assert not set(out) & set("\x1b\x07\x9b\r\u202e")
    assert r"\x1b]0;title\x07" in out
    before, after = " ".join(out.split()).split(" before ")[1].split(" after ")
    assert "teh end" in before
    assert "the end" in after
    assert before.count("word") < 20
    assert "toy: inject (1 more)" in out
    assert run("replay", chat, "--all").out.count("word") == 200


def test_the_report_in_chinese(run, chat):
    out = run("replay", chat, "--set", "language=zh").out
    assert "第 1 轮" in out
    assert "修改了回复" in out


def test_wrapping_counts_chinese_twice(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    text = "订单服务启动失败，" * 20 + "x" * 130
    lines = list(terminal.wrap(text, 10))
    assert "".join(lines) == text
    assert max(map(terminal.columns, lines)) == 50


def test_progress_goes_to_standard_error(run, chat, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    done = run("replay", chat, "--json")
    assert done.err.startswith("Replaying 25%")
    assert json.loads(done.out)["counts"]["steps"] == 2


def test_the_example_runs_without_the_plugins_that_it_sets(run):
    done = run("replay", "--example", "--json")
    assert (done.code, done.err) == (0, "")
    assert {effect["kind"] for effect in json.loads(done.out)["effects"]} == set()


def test_no_path_takes_the_newest_session(run, recorded, write):
    assert "--example" in run("replay").err
    new = write(recorded(), "dsh/sessions/--a--/new/session.v4.jsonl.zstd")
    old = write(recorded("0.1.0rc6"), "dsh/sessions/--b--/old/session.jsonl")
    os.utime(old, (1e9, 1e9))
    assert run("replay").out.startswith(f"Replay of {new}\n")
    assert run("replay", old.parent).out.startswith(f"Replay of {old}\n")


@pytest.mark.parametrize("option", ["--requests", "--html"])
def test_the_input_is_never_overwritten(option, run, chat):
    done = run("replay", chat, option, chat.parent / "x" / ".." / chat.name)
    assert (done.code, json.loads(chat.read_bytes())) == (1, CHAT)
    assert "would overwrite" in done.err


def test_bad_input(run, chat, write):
    for arguments, message in [
        ([chat.with_name("gone.json")], "gone.json: "),
        ([write(b"[{", "cut.json")], "cut.json: unknown format"),
        ([chat, "--set", "toy.nose=1"], "did you mean note?"),
        ([chat, "--example"], "not both"),
    ]:
        done = run("replay", *arguments)
        assert done.code != 0
        assert message in done.err


def test_tool_and_sessions(run, chat, write):
    assert "no session is stored" in run("tool", "toy_look", "query=a").err
    assert json.loads(run("sessions", "--json").out) == []
    first = json.loads(run("replay", chat, "--json", "--save").out)["session"]
    run("replay", write(json.dumps([CHAT[0], CHAT[3] | {"content": "New."}]).encode()), "--save")

    done = run("tool", "toy_look", "query=123", "limit=2", 'tags=["a"]')
    assert json.loads(done.out) == ["New.", {"query": "123", "limit": 2, "tags": ["a"]}]
    done = run("tool", "toy_look", 'query="a=b"', "--session", first)
    assert json.loads(done.out) == ["Bye.", {"query": '"a=b"', "limit": 1, "tags": []}]
    assert run("tool").out == "toy_look query=STRING [limit=INTEGER] [tags=ARRAY]\n  Looks.\n"
    for arguments, message in [
        (["toy_look", "query=fail"], "nothing found"),
        (["toy_look", "query=a", "limit=many"], "limit: Input should be a valid integer"),
        (["toy_look", "qeury=a"], "did you mean query?"),
        (["toy_look", "query"], "expected KEY=VALUE"),
        (["toy_lok"], "did you mean toy_look?"),
        (["toy_look", "query=a", "--session", "../x"], "no stored session"),
    ]:
        done = run("tool", *arguments)
        assert (done.code, done.out) == (1, "")
        assert message in done.err

    assert [row["id"] for row in json.loads(run("sessions", "--json").out)][1:] == [first]
    listing = run("sessions", "--limit", 1).out
    assert len(listing.splitlines()) == 2
    assert r"Say it\x1b" in listing


def test_scan_sums_by_route_and_its_commands_work(run, recorded, write, dsh_home):
    for name, release in [("a", "0.1.0rc6"), ("b", "0.1.5rc1"), ("c", "0.2.1rc2")]:
        rows = json.loads(json.dumps(recorded(release)).replace("Done.", "teh."))
        for row in rows:
            if row["type"] == "request/header" and name == "c":
                row["data"]["header"]["config"]["model"] = "other"
        write(rows, f"dsh/sessions/--p--/{name}/session.jsonl")
    write(b'{"type":"session","version":9}', "dsh/sessions/--p--/future/session.v9.jsonl")

    done = run("scan", "--json")
    assert "Skipped" in done.err
    assert [path.name for path in dsh_home.iterdir()] == ["scan-cache.json"]
    routes = json.loads(done.out)["routes"]
    # Of each log's five steps, one broke off before any reply.
    assert [(r["route"], r["sessions"], r["steps"], r["effects"]) for r in routes] == [
        (f"deepseek-official/{model}", n, 4 * n, [{"plugin": "toy", "kind": "repair", "count": n}])
        for model, n in [("deepseek-v4-flash", 2), ("other", 1)]
    ]
    lines = [line.strip() for line in run("scan").out.splitlines() if "config set" in line]
    assert lines == routes[0]["commands"] == routes[1]["commands"]
    if os.name == "posix":
        for line in lines:
            assert run(*shlex.split(line)[1:]).code == 0
        with Host() as host:
            values = host.resolve(provider="deepseek-official").values["toy"]
            assert host.resolve().values["toy"].note == ""
        assert values.note == "it's $(on)"
        assert sorted(values.seen_models) == ["deepseek-v4-flash", "other"]
        assert "config set" not in run("scan").out
