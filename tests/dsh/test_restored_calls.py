"""A call that thinking-guard restores is an ordinary call to DSH."""

import pytest

from dsh_core.testing import call

pytest.importorskip("dsh_thinking_guard")


def as_text(path):
    return (
        f'<tool_call>{{"name": "write", "arguments": {{"file_path": "{path}", "content": "x"}}}}'
        "</tool_call>"
    )


@pytest.mark.parametrize(
    ("mode", "refused", "allowed"),
    [("workspace-write", "needs-approval.txt", "plain.txt"), ("read-only", "plain.txt", None)],
    ids=["approval", "sandbox"],
)
def test_dsh_refuses_a_restored_call_as_it_refuses_a_structured_one(rig, mode, refused, allowed):
    with rig(only=["thinking-guard"], env={"DSH_PERMISSION_MODE": mode}) as dsh:
        structured = call("write", file_path=refused, content="x")
        turn = dsh.play("main", structured, as_text(refused), "Refused.")
        first, second = (data["message"] for data in turn.data("tool/result"))
        assert first["isError"]
        assert (second["isError"], second["content"]) == (True, first["content"])
        assert not (dsh.cwd / refused).exists()
        if allowed:
            dsh.play("main", as_text(allowed), "Saved.")
            assert (dsh.cwd / allowed).read_text() == "x"
