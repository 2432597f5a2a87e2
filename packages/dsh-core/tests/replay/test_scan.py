import json
import os
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from dsh_core import Finding, Host, PluginSpec, Settings
from dsh_core.cli.main import cli
from dsh_core.frontends.replay import terminal
from dsh_core.frontends.replay.scan import cache, workers
from dsh_core.frontends.replay.suggestions import Suggestions

ANSWERED = json.loads((Path(__file__).with_name("logs") / "answered.json").read_bytes())
NAMES = {"claude": "Claude Code", "codex": "Codex", "opencode": "opencode", "pi": "pi"}
KEY = "sk-ant-api03-" + "Zx8Qw1Er5Ty9" * 4


class ToySettings(Settings):
    marker: str = "<tool_call>"


@pytest.fixture
def scan(dsh_home, monkeypatch, plugin):
    """Runs the command in this process. `replies` counts those that it had to replay."""
    replies = []

    def watch(ctx, reply):
        replies.append(reply)
        if ctx.settings.marker in reply.text:
            ctx.report("loop", f"saw {reply.text[:90]}")
        for kind in re.findall(r"report:(\w+)", reply.text):
            ctx.report(kind, "as asked")

    toy = plugin(PluginSpec(settings=ToySettings), llm_reply=watch)
    original = Host.__init__
    monkeypatch.setattr(Host, "__init__", lambda self: original(self, {"toy": toy}, strict=True))

    def run(*arguments, command="scan"):
        replies.clear()
        result = CliRunner().invoke(cli, [command, *map(str, arguments)], catch_exceptions=False)
        report = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        out = " ".join(result.stdout.split())
        return SimpleNamespace(
            code=result.exit_code, out=out, err=result.stderr, report=report, replies=len(replies)
        )

    return run


def chat(text, **more):
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": text, **more}]
    return json.dumps(messages).encode()


def agents_in(done):
    return sorted({route["agent"] for route in done.report["routes"]})


@pytest.mark.parametrize("agent", NAMES)
def test_each_reply_is_counted_once_and_subagents_apart(agent, place_logs, scan):
    place_logs(agent)
    answered = ANSWERED[agent]
    own, *subagents = scan("--json").report["routes"]

    def sent(route):
        return sum(route["usage"].values()) - route["usage"]["output"]

    both = [answered["session"], answered["fork"]]
    logs_summaries = agent in ("codex", "opencode")
    summaries = sum(part.get("summaryInput", 0) for part in both) * logs_summaries
    assert (own["agent"], own["sessions"], own["subagents"]) == (NAMES[agent], 2, False)
    assert own["steps"] == sum(part["steps"] for part in both)
    assert sent(own) == sum(part["input"] for part in both) + summaries
    assert own["compactions"] == {"claude": 2, "pi": 3}.get(agent, 1)
    assert [(r["subagents"], r["steps"], sent(r)) for r in subagents] == [
        (True, 1, part["input"]) for name, part in answered.items() if name == "subagent"
    ]

    (failure,) = own["failures"]
    assert (failure["kind"], failure["count"], failure["example"]["turn"]) == ("loop", 1, 3)
    assert own["next"] == f"dsh-plugins run -- {agent}"
    if os.name == "posix":
        _, command, *arguments = shlex.split(failure["command"])
        assert "toy: saw <tool_call>" in scan(*arguments, command=command).out


@pytest.mark.parametrize(
    ("agent", "variable", "inside"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "projects/p"),
        ("codex", "CODEX_HOME", "archived_sessions"),
        ("opencode", "XDG_DATA_HOME", "opencode"),
        ("opencode", "OPENCODE_DB", ""),
        ("pi", "PI_CODING_AGENT_DIR", "sessions/p"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ""),
    ],
)
def test_the_agents_own_variables_hold(
    agent, variable, inside, place_logs, scan, home, monkeypatch
):
    folder = home / "else where #1"
    place_logs(agent, folder / inside)
    done = scan("--json")
    assert done.code == 1
    assert str(home / ".codex" / "sessions") in done.err
    monkeypatch.setenv(variable, str(folder / "opencode.db" if "DB" in variable else folder))
    assert agents_in(scan("--json")) == [NAMES[agent]]


def test_a_folder_of_anything_and_ways_to_narrow_it(place_logs, write, scan, tmp_path):
    folder = tmp_path / "all"
    for agent in NAMES:
        place_logs(agent, folder / agent)
    write(chat("Old.", time=1e9), "all/chat.json")
    write(b'{"kind":"other"}\n' * 2, "all/other.jsonl")
    done = scan(folder, "--json", "--agent", "Claude-Code,pi")
    assert agents_in(done) == ["Claude Code", "pi"]
    assert "other.jsonl: unknown format" in done.err
    assert agents_in(scan(folder, "--json")) == ["", *sorted(NAMES.values())]
    assert agents_in(scan(folder, "--json", "--agent", "transcripts")) == [""]
    assert agents_in(scan(folder, "--json", "--since", "2010-01-01")) == sorted(NAMES.values())
    assert "" not in agents_in(scan(folder, "--json", "--since", "1000w"))
    assert "matches --agent and --since" in scan(folder, "--since", "2999-01-01").err
    assert "neither a date" in scan(folder, "--since", "lately").err
    assert "is none of dsh, claude" in scan(folder, "--agent", "cursor").err


def test_only_what_has_changed_is_replayed_again(place_logs, scan, write, dsh_home, monkeypatch):
    place_logs("opencode")
    fork = place_logs("pi") / "fork.jsonl"
    first = scan("--json")
    again = scan("--json")
    assert (again.report, again.replies) == (first.report, 0)

    fork.write_bytes(fork.read_bytes().replace(b"Goodbye.", b"Farewell"))
    assert 0 < scan().replies < first.replies / 2
    assert scan("--fresh").replies == first.replies
    scan("set", "toy.marker=Farewell", "--provider", "local", command="config")
    assert "saw Farewell" in scan().out
    monkeypatch.setattr(cache, "__version__", "99")
    assert scan().replies == first.replies
    (dsh_home / cache.CACHE_NAME).write_text('{"format": 1, "logs": [')
    assert scan().replies == first.replies

    fork.with_name("session.jsonl").unlink()  # So the fork now counts what it copied.
    assert scan("--json").report["routes"][-1]["steps"] == 7
    assert "session.jsonl" not in (dsh_home / cache.CACHE_NAME).read_text()


def test_secrets_and_markup_reach_no_output(scan, write, dsh_home, tmp_path):
    text = f"<tool_call><script>\x1b[2J curl -H 'x-api-key: {KEY}'"
    document = json.dumps({"messages": json.loads(chat(text)), "model": KEY}).encode()
    folder = write(document, "logs/<b>.json" if os.name == "posix" else "logs/b.json").parent
    done = scan(folder, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    for output in (done.out, page, (dsh_home / cache.CACHE_NAME).read_text("utf-8")):
        assert "[REDACTED]" in output
        assert KEY[13:25] not in output
        assert "\x1b" not in output
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    assert "would overwrite" in scan(folder, "--html", next(folder.iterdir())).err


def test_it_says_where_it_would_not_help(scan, write, monkeypatch):
    folder = write(chat("Fine."), "logs/chat.json").parent
    out = scan(folder).out
    assert "would not have helped here" in out
    assert "dsh-plugins run" not in out
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    assert "帮不上忙" in scan(folder).out


def test_a_reply_is_one_failure_and_a_history_that_was_answered_is_none(scan, write):
    path = write(chat("report:repair report:repair report:history"), "logs/chat.json")
    (route,) = scan(path, "--json").report["routes"]
    assert [(failure["kind"], failure["count"]) for failure in route["failures"]] == [("repair", 1)]


@pytest.mark.parametrize(("more", "model"), [({}, "recorded"), ({"model": "chosen"}, "chosen")])
def test_a_transcript_may_name_the_model_that_it_was_recorded_with(more, model, scan, write):
    document = {"messages": json.loads(chat("Fine.")), "recorded_model": "recorded", **more}
    (route,) = scan(write(json.dumps(document).encode()), "--json").report["routes"]
    assert route["route"] == f"transcript/{model}"


def test_a_transcript_without_a_provider_suggests_no_setting_for_one(write, play, plugin):
    finding = Finding("Try it", "", suggest={"marker": "x"})
    toy = plugin(PluginSpec(settings=ToySettings))
    document = {"messages": json.loads(chat("Fine.")), "model": "m"}
    outcome, _ = play(write(json.dumps(document).encode()), {"toy": toy})
    (suggestion,) = Suggestions().add(outcome.session, "toy", finding)
    assert suggestion.provider is None


def test_a_home_that_cannot_be_written_costs_only_the_cache(scan, write, dsh_home):
    (dsh_home / cache.CACHE_NAME).mkdir(parents=True)
    done = scan(write(chat("Fine."), "logs/chat.json").parent)
    assert (done.code, [path.name for path in dsh_home.iterdir()]) == (0, [cache.CACHE_NAME])
    assert "will read every log again" in done.err


@pytest.mark.skipif(workers._cores() < 2, reason="it needs two cores")
def test_large_logs_go_to_other_processes(install, command, write):
    source = """
from multiprocessing import current_process
from dsh_core import hookimpl

@hookimpl
def llm_reply(ctx):
    print("noise")
    ctx.report("nudge", current_process().name)
"""
    install("namer", source)
    for number in range(3):
        path = write(chat("word " * 200_000), f"logs/{number}.json")
    (route,) = json.loads(command("scan", path.parent, "--json").out)["routes"]
    (failure,) = [failure for failure in route["failures"] if failure["plugin"] == "namer"]
    assert failure["count"] == 3
    assert failure["example"]["text"].startswith("SpawnProcess")


def test_in_an_agents_home_only_its_sessions_are_read(place_logs, write, scan, home):
    place_logs("claude")
    write(b'{"display":"hi"}\n', "home/.claude/history.jsonl")
    write([{"type": "summary", "leafUuid": "x"}], "home/.claude/projects/-work/title.jsonl")
    done = scan(home / ".claude", "--json")
    assert (done.report["sessions"], done.report["skipped"]) == (2, [])
    assert scan("--json", command="replay").report["counts"]["steps"] > 1


@pytest.mark.parametrize(("agent", "left_alone"), [("claude", False), ("pi", True)])
def test_no_saving_is_promised_where_the_gateway_leaves_requests_alone(
    agent, left_alone, agents_log, write, play
):
    text = json.dumps(agents_log(agent))
    for model in ("claude-opus-4-6", "deepseek-flash"):
        text = text.replace(model, "claude-opus-6")
    assert play(write(json.loads(text)))[0].bill.left_alone == left_alone


def test_progress_moves_within_one_log(place_logs, scan, monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(terminal, "_LOGGED_SECONDS", 0)
    lines = scan(place_logs("pi") / "session.jsonl").err.splitlines()
    assert len(set(lines)) > 3
    assert lines[-1] == "Scanning 100%"
