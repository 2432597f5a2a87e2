"""A mended call runs behind every frontend, and a provider that binds signatures takes it back."""

import json

import pytest

from dsh_core import Reasoning, ToolCall
from dsh_core.testing import call
from dsh_core.testing.conformance import Setup
from dsh_core.testing.conformance.driver import CLIENT_TOOLS
from dsh_core.testing.provider import ScriptedProvider

from .drivers import DRIVERS

pytest.importorskip("dsh_thinking_guard")
A, B = (call("read", file_path=f"{name}.txt").arguments for name in "ab")
BROKEN = {
    "name": ([ToolCall("", "Read", A), ToolCall("", "functions.read", B)],),
    "ids": ([ToolCall("same", "read", A), ToolCall("same", "read", B)],),
    "slip": ([ToolCall("", "read", A[:-1] + ",}"), ToolCall("", "read", B[:-1])],),
    "glued": ([ToolCall("", "read", A + B)],),
    "nameless": ([ToolCall("", "", A)], [ToolCall("", "read", A), ToolCall("", "read", B)]),
}
FRONTENDS = [name for name in DRIVERS if name not in ("kit", "stream", "transcript")]


@pytest.mark.parametrize("frontend", FRONTENDS)
@pytest.mark.parametrize("kind", BROKEN)
def test_both_files_are_read(frontend, kind, tmp_path, dsh_home):
    if frontend == "gateway-anthropic-whole" and kind in ("slip", "glued"):
        pytest.skip("a whole Anthropic message holds its arguments as an object")
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"content-of-{name}")
    replies = [[Reasoning("I need both."), *calls] for calls in BROKEN[kind]]
    signs = "anthropic" in frontend
    with ScriptedProvider(
        [*replies, "Read.", "Yes."], signs_thinking=signs, binds_history=signs
    ) as model:
        setup = Setup(
            plugins=None,
            home=dsh_home,
            cwd=tmp_path,
            provider=model,
            tools=CLIENT_TOOLS,
            note=lambda: None,
        )
        with DRIVERS[frontend][0](setup) as client:
            assert client.ask("Read both.").endswith("Read.")
            assert client.ask("Sure?") == "Yes."
        assert [step.rejected for step in model.steps if step.rejected] == []
        sent = json.dumps(model.steps[-1].body)
        assert (sent.count("content-of-a"), sent.count("content-of-b")) == (1, 1)
