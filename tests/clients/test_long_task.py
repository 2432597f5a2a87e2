"""Each client reads more than fits its window, compacts, and then finds what it has forgotten."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from dsh_core import Host, Reasoning
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing import call
from dsh_core.testing.provider import Answer, ScriptedProvider
from dsh_core.testing.provider_history import text_of

from .agents import AGENTS

INSTALLED = os.environ.get("TEST_CLIENTS")
pytestmark = [
    pytest.mark.skipif(not INSTALLED, reason="run by `nox -s clients`"),
    pytest.mark.timeout(900),
]

SUMMARY = "The reports were read in order, and none of them needs a change. " * 6
CALL_AS_TEXT_AT = 3
FACT_AT = 5
FACT = "The freight invoice was paid twice in Rotterdam."
# No plugin shortens reasoning, so this makes every client compact behind the gateway too.
THOUGHT = "Each figure in this report agrees with the last one. " * 40


class Reader:
    """A model that reads one report a step, and at the very end searches for the fact."""

    def __init__(self, agent, folder):
        self.agent = agent
        self.folder = folder
        self.position = 0
        self.turn_ends_at = 0
        self.last_file = agent.turns * agent.files_a_turn
        self.seen = set()
        self.summary_was_used = False
        self.search_result = None
        for number in range(1, self.last_file + 1):
            rows = [f"row {row} of report {number} sums to {row * number}" for row in range(90)]
            if number == FACT_AT:
                rows[70] = FACT
            text = "\n".join([*rows, f"End of report {number}."])
            (folder / f"report-{number}.txt").write_text(text)

    def __call__(self, request):
        if "model" not in request.body:
            return Answer(status=404)
        if self.agent.wants_summary(request):
            return f"<summary>\n{SUMMARY}Report {self.position} was the last.\n</summary>"
        if not request.tools:
            return "Reports"
        self._observe(request)
        thought = Reasoning(f"{self.position} are read. {THOUGHT}")
        return Answer([thought, self._act(request)], cut=200)

    def _observe(self, request):
        if f"End of report {self.position}.".encode() in request.raw:
            self.seen.add(self.position)
        self.summary_was_used |= any(SUMMARY.strip() in entry.text for entry in request.history)
        searches = [
            made["id"]
            for entry in request.history
            for made in entry.calls
            if made["name"] == "sumidx_search"
        ]
        for entry in request.history:
            for result in entry.results:
                if result["tool_use_id"] in searches:
                    self.search_result = text_of(result["content"])

    def _act(self, request):
        if self.position < self.turn_ends_at:
            self.position += 1
            read = self.agent.read(self.folder / f"report-{self.position}.txt")
            if self.position != CALL_AS_TEXT_AT:
                return read
            written = json.dumps({"name": read.name, "arguments": json.loads(read.arguments)})
            return f"<tool_call>\n{written}\n</tool_call>"
        may_search = self.search_result is None and "sumidx_search" in request.offered
        if self.position == self.last_file and may_search:
            return call("sumidx_search", query="freight invoice")
        return f"I have read {self.position} reports."


@pytest.mark.parametrize("name", AGENTS)
def test_a_long_task_finishes_behind_the_gateway(name, tmp_path, dsh_home):
    agent = AGENTS[name]
    home = tmp_path / "home"
    work = tmp_path / "work"
    home.mkdir()
    work.mkdir()
    reader = Reader(agent, work)
    rules = {"window": agent.window, "call_ids": "random", "signs_thinking": True}
    with (
        ScriptedProvider(reader, **rules) as provider,
        Host() as host,
        in_background(Gateway(host, Options(provider.url))) as url,
    ):
        for path, content in agent.settings(url).items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(content if isinstance(content, str) else json.dumps(content))
        environment = agent.environment(url) | {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PWD": str(work),
            # The scripted provider opens no tunnel, so the client reaches nothing else.
            "HTTPS_PROXY": provider.url,
            "NO_PROXY": "127.0.0.1",
        }
        program = Path(INSTALLED, "node_modules", ".bin", agent.program).absolute()
        for turn in range(agent.turns):
            reader.turn_ends_at += agent.files_a_turn
            arguments = (agent.resuming if turn else agent.arguments)("Read the next reports.")
            done = subprocess.run(
                [program, *arguments],
                cwd=work,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=280,
            )
            assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
            assert f"I have read {reader.turn_ends_at} reports." in done.stdout

    # A compaction may take a result before the model has seen it, but not one this early.
    assert CALL_AS_TEXT_AT in reader.seen
    assert reader.summary_was_used
    assert FACT in (reader.search_result or "")
    logs = [path for path in home.rglob("*") if path.is_file()]
    assert any(b"report-1.txt" in path.read_bytes() for path in logs)
    assert not any(b'"freight invoice"' in path.read_bytes() for path in logs)
