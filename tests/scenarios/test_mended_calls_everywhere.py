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


def as_text(arguments):
    return f'<tool_call>{{"name": "read", "arguments": {arguments}}}</tool_call>'


MIXED = {
    "written first": [as_text(A), ToolCall("", "read", B)],
    "written last": [ToolCall("", "read", A), as_text(B)],
    "written after a sentence": ["I will read them.\n" + as_text(A), ToolCall("", "read", B)],
    "written before a renamed one": [as_text(A), ToolCall("", "Read", B)],
    "renamed first": [ToolCall("", "Read", A), ToolCall("", "read", B)],
}


def last_request(frontend, replies, folder, home):
    """After a turn with `replies`, in which both files must be read, and one more."""
    for name in "ab":
        (folder / f"{name}.txt").write_text(f"content-of-{name}")
    signs = "anthropic" in frontend
    with ScriptedProvider(
        [*replies, "Read.", "Yes."], signs_thinking=signs, binds_history=signs
    ) as model:
        setup = Setup(
            plugins=None,
            home=home,
            cwd=folder,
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
    return model.steps[-1]


@pytest.mark.parametrize("frontend", FRONTENDS)
@pytest.mark.parametrize("kind", BROKEN)
def test_both_files_are_read(frontend, kind, tmp_path, dsh_home):
    if frontend == "gateway-anthropic-whole" and kind in ("slip", "glued"):
        pytest.skip("a whole Anthropic message holds its arguments as an object")
    replies = [[Reasoning("I need both."), *calls] for calls in BROKEN[kind]]
    last_request(frontend, replies, tmp_path, dsh_home)


@pytest.mark.parametrize("frontend", FRONTENDS)
@pytest.mark.parametrize("kind", MIXED)
def test_a_reply_with_calls_of_two_kinds_is_recognised_when_it_comes_back(
    frontend, kind, tmp_path, dsh_home
):
    """If it were taken for the client's edit, the hidden round before it would be lost."""
    pytest.importorskip("dsh_summary_index")
    replies = [call("sumidx_search", query="files"), MIXED[kind]]
    history = last_request(frontend, replies, tmp_path, dsh_home).history
    names = [made["name"] for entry in history for made in entry.calls]
    assert names == ["sumidx_search", "read", "read"]
