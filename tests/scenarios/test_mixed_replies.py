"""Random replies that need several repairs at once, behind every frontend.

`TEST_SEEDS=0:200` tries more of them.
"""

import json
import os
import random
from itertools import count, pairwise

import pytest

from dsh_core import Reasoning, ToolCall
from dsh_core.testing import call
from dsh_core.testing.conformance import Setup
from dsh_core.testing.conformance.driver import CLIENT_TOOLS
from dsh_core.testing.provider import Answer, ScriptedProvider

from .drivers import DRIVERS

pytest.importorskip("dsh_thinking_guard")
pytest.importorskip("dsh_summary_index")
FRONTENDS = [name for name in DRIVERS if name not in ("kit", "stream", "transcript")]
SEEDS = range(*map(int, os.environ.get("TEST_SEEDS", "0:2").split(":")))
TURNS = 4
SIGNERS = {"anthropic": "claude-sonnet-4-5", "responses": "gpt-5.5"}


class Script:
    def __init__(self, seed, folder):
        self.files = []
        """Those that must be read."""
        self._chance = random.Random(seed)
        self._folder = folder
        self._numbers = count()

    def tool_step(self):
        chance = self._chance
        blocks = [Reasoning(f"Thought {next(self._numbers)}.")] if chance.random() < 0.6 else []
        text = chance.choice(["", "", "<think>Let me see.</think>"])
        text += chance.choice(["", "", "I will look.\n"])
        written = chance.choice([0, 0, 1, 2])
        text += "\n".join(self._written() for _ in range(written))
        blocks += [text] if text else []
        makers = [self._valid, self._renamed, self._hidden]
        blocks += [chance.choice(makers)() for _ in range(chance.randint(0 if written else 1, 3))]
        return Answer(blocks, cut=chance.choice([3, 20, 1000]))

    def turn(self, answer):
        steps = [self.tool_step() for _ in range(self._chance.randint(1, 3))]
        endings = [[answer], [Reasoning("Enough."), answer], [f"<think>Enough.</think>{answer}"]]
        return [*steps, self._chance.choice(endings)]

    def _arguments(self):
        name = f"file-{next(self._numbers)}.txt"
        (self._folder / name).write_text(f"content-of-{name}")
        self.files.append(name)
        return json.dumps({"file_path": name})

    def _written(self):
        return f'<tool_call>{{"name": "read", "arguments": {self._arguments()}}}</tool_call>'

    def _valid(self):
        return ToolCall("", "read", self._arguments())

    def _renamed(self):
        return ToolCall("", "Read", self._arguments())

    def _hidden(self):
        return call("sumidx_search", query=f"word{next(self._numbers)}")


@pytest.mark.parametrize("frontend", FRONTENDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_every_call_runs_once_and_each_request_goes_on_from_the_last(
    frontend, seed, tmp_path, dsh_home
):
    script = Script(f"{frontend}{seed}", tmp_path)
    signer = next((name for word, name in SIGNERS.items() if word in frontend), None)
    with ScriptedProvider(signs_thinking=bool(signer), call_ids="random") as model:
        setup = Setup(
            plugins=None,
            home=dsh_home,
            cwd=tmp_path,
            provider=model,
            tools=CLIENT_TOOLS,
            note=lambda: None,
            model=signer or "deepseek-flash",
        )
        with DRIVERS[frontend][0](setup) as client:
            for turn in range(TURNS):
                model.add(*script.turn(f"Answer {turn}."))
                assert client.ask(f"Task {turn}.").endswith(f"Answer {turn}.")
            steps = list(model.steps)
            if frontend.startswith("gateway"):  # The client's own history is valid too.
                model.add("Alone.")
                with client.connect(model.url) as client.sdk:
                    assert client.ask("And without the gateway?") == "Alone."
    assert [step.rejected for step in model.steps if step.rejected] == []
    sent = json.dumps(steps[-1].body)
    assert [sent.count(f"content-of-{name}") for name in script.files] == [1] * len(script.files)
    for earlier, later in pairwise(steps):
        assert later.history[: len(earlier.history)] == earlier.history
