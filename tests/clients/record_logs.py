"""Has each client write the logs that the readers are tested on.

    python -m tests.clients.record_logs FOLDER [CLIENT]...

FOLDER holds the `node_modules` of `package.json`. A session reads two files at once, starts a
subagent where the client has them, thinks until it must compact, is resumed twice, and is forked.
`answered.json` has what the provider saw, which the readers must find again in the logs.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter, deque
from contextlib import closing
from pathlib import Path

from dsh_core import Reasoning, ToolCall
from dsh_core.testing import call
from dsh_core.testing.provider import Answer, ScriptedProvider

from .agents import ClaudeCode, Codex, Opencode, Pi

AGENTS = {agent.program: agent for agent in (ClaudeCode(), Codex(), Opencode(), Pi())}
LOGS = Path(__file__).parents[2] / "packages/dsh-core/tests/replay/logs"
LONGEST_TEXT = 200
SUMMARY = "<summary>\nBoth notes were read. The kettle needs descaling.\n</summary>"
ERRAND = "Count the cups."
SUBAGENT_TOOLS = {"claude": "Agent", "opencode": "task"}
PLACES = {"claude": ".claude/projects", "codex": ".codex/sessions", "pi": ".pi/agent/sessions"}
# Tool lists and the like, which no reader uses and which are most of a short log.
BULK = ("shape", "state", "snapshot", "rendered", "toolUseResult", "addedLines", "tools")


class Model:
    def __init__(self, agent):
        self.agent = agent
        self.replies = deque()
        self.speaker = "session"
        self.answered = []

    def __call__(self, request):
        if not request.body.keys() & {"messages", "input"}:
            return Answer(status=404)
        if self.agent.wants_summary(request):
            self.answered.append((self.speaker, request, None))
            return SUMMARY
        if not request.tools:
            return "Kettle"
        if any(entry.role == "user" and ERRAND in entry.text for entry in request.history):
            self.answered.append(("subagent", request, 0))
            return "There are four cups."
        blocks = self.replies.popleft() if self.replies else ["Nothing is left to do."]
        calls = sum(isinstance(block, ToolCall) for block in blocks)
        self.answered.append((self.speaker, request, calls))
        return Answer(blocks, cut=5000)

    def totals(self):
        totals = {}
        for speaker, request, calls in self.answered:
            total = totals.setdefault(speaker, Counter())
            if calls is None:
                total.update(summaryRequests=1, summaryInput=request.input_tokens)
            else:
                total.update(steps=1, toolCalls=calls, input=request.input_tokens)
                total.update(output=request.output_tokens)
        return totals


def turns(agent, work):
    def read(name):
        return agent.read(work / name)

    errand = {"description": "Count", "prompt": ERRAND, "subagent_type": "general"}
    if agent.program == "claude":
        errand |= {"subagent_type": "general-purpose", "run_in_background": False}
    tool = SUBAGENT_TOOLS.get(agent.program)
    written = {"name": read("a.txt").name, "arguments": json.loads(read("a.txt").arguments)}
    # Enough to compact, and no more than the client's window.
    tokens = {"claude": 50_000, "pi": 34_000}.get(agent.program, agent.window * 4 // 5)
    long_thought = " ".join(f"{number:07}" for number in range(tokens // 2))
    return [
        [
            [Reasoning("Both at once."), "Reading.", read("a.txt"), read("b.txt")],
            *([[call(tool, **errand)]] if tool else []),
            ["The notes are about a kettle."],
        ],
        [[Reasoning(long_thought), read("a.txt")], [read("b.txt")], ["It needs descaling."]],
        [[f"<tool_call>\n{json.dumps(written)}\n</tool_call>"]],
    ]


def fork_arguments(agent, home):
    arguments = agent.arguments("Say goodbye.")
    if agent.program == "codex":
        (log,) = home.glob(".codex/sessions/**/*.jsonl")
        return [*arguments[:-1], "fork", log.stem[-36:], arguments[-1]]
    if agent.program == "pi":
        return [*arguments, "--fork", str(next(home.glob(".pi/agent/sessions/*/*.jsonl")))]
    return [*arguments, "-c", "--fork-session" if agent.program == "claude" else "--fork"]


def record(agent, installed, root):
    home = root / "home"
    work = root / "work"
    home.mkdir()
    work.mkdir()
    (work / "a.txt").write_text("The kettle is slow.\n")
    (work / "b.txt").write_text("The water is hard.\n")
    model = Model(agent)
    with ScriptedProvider(model, call_ids="random", signs_thinking=True, caches=True) as provider:
        for path, content in agent.settings(provider.url).items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(content if isinstance(content, str) else json.dumps(content))
        environment = agent.environment(provider.url) | {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PWD": str(work),
            "HTTPS_PROXY": provider.url,  # It opens no tunnel, so the client reaches nothing else.
            "NO_PROXY": "127.0.0.1",
        }

        def run(arguments):
            command = [installed / "node_modules/.bin" / agent.program, *arguments]
            options = {"cwd": work, "env": environment, "stdin": subprocess.DEVNULL, "timeout": 200}
            with (root / "output").open("wb") as output:  # In a pipe, opencode's is cut short.
                subprocess.run(command, stdout=output, check=True, **options)
            return (root / "output").read_bytes()

        for number, replies in enumerate(turns(agent, work)):
            model.replies.extend(replies)
            run(agent.resuming("Go on.") if number else agent.arguments("What is in the notes?"))
        model.speaker = "fork"
        model.replies.append(["Goodbye."])
        run(fork_arguments(agent, home))
        target = LOGS / agent.program
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()
        if agent.program == "opencode":
            keep_database(home / ".local/share/opencode/opencode.db", target, root, run)
        else:
            keep_logs(home / PLACES[agent.program], target, root)
    return model.totals()


def keep_logs(folder, target, root):
    logs = sorted(folder.rglob("*.jsonl"), key=lambda log: log.stat().st_mtime)
    names = ["subagent", "session", "fork"][-len(logs) :]
    for name, log in zip(names, logs, strict=True):
        rows = (trimmed_json(line, root) for line in log.read_text().splitlines())
        (target / f"{name}.jsonl").write_text("\n".join(rows) + "\n")


def keep_database(path, target, root, run):
    """As SQL, with only the tables of sessions."""
    with closing(sqlite3.connect(path)) as database:
        (first,) = database.execute("SELECT id FROM session ORDER BY time_created").fetchone()
        for table in ("message", "part"):
            for id_, data in database.execute(f"SELECT id, data FROM {table}").fetchall():
                sql = f"UPDATE {table} SET data = ? WHERE id = ?"
                database.execute(sql, [trimmed_json(data, root), id_])
        wanted = [
            start
            for table in ("session", "message", "part")
            for start in (f"CREATE TABLE `{table}`", f'INSERT INTO "{table}"')
        ]
        lines = [line for line in database.iterdump() if line.startswith(tuple(wanted))]
    (target / "database.sql").write_text(without_paths("\n".join(lines) + "\n", root))
    export = trimmed(json.loads(without_paths(run(["export", first]).decode(), root)))
    (target / "session.json").write_text(json.dumps(export, indent=1) + "\n")


def trimmed_json(text, root):
    return json.dumps(trimmed(json.loads(without_paths(text, root))), separators=(",", ":"))


def without_paths(text, root):
    """Clients also spell a path with dashes, in the name of a folder."""
    return re.sub(re.sub("[^A-Za-z0-9]", ".", str(root)[1:]), "recording", text)


def trimmed(value):
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        # The end of a summary is what the model wrote.
        return value[:30] + "…" + (value[value.find(SUMMARY) :] if SUMMARY in value else "")
    if isinstance(value, list):
        return list(map(trimmed, value))
    if isinstance(value, dict):
        is_part = value.get("type") == "tool"
        return {key: trimmed(item) for key, item in value.items() if is_part or key not in BULK}
    return value


def main(installed, *names):
    answered = LOGS / "answered.json"
    totals = json.loads(answered.read_text()) if answered.exists() else {}
    for name in names or AGENTS:
        with tempfile.TemporaryDirectory() as scratch:
            totals[name] = record(AGENTS[name], Path(installed).absolute(), Path(scratch).resolve())
    answered.write_text(json.dumps(totals, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
