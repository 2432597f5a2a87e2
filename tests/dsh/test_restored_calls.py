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


def test_only_the_write_that_the_model_meant_makes_a_file(rig):
    refusal = f"I will not run {as_text('refused.txt')} because you said not to."
    question = f"Shall I save it?\n\n{as_text('asked.txt')}"
    mention = "The parser drops everything before </think> — that is why."
    content = 'TAIL = "</parameter></invoke>"\nprint(TAIL)'
    write = (
        '<invoke name="write">\n<parameter name="file_path">tail.py</parameter>\n'
        f'<parameter name="content">{content}</parameter>\n</invoke>'
    )
    with rig(only=["thinking-guard"]) as dsh:
        for reply in (refusal, question, mention):
            turn = dsh.play("main", reply)
            assert (turn.text, turn.data("tool/call")) == (reply, [])
        assert dsh.play("main", f"Saving both.\n{as_text('meant.txt')}\n{write}", "Saved.").text
        written = {path.name: path.read_text() for path in dsh.cwd.iterdir() if path.is_file()}
        assert written == {"meant.txt": "x", "tail.py": content}


def test_a_copy_of_the_system_prompt_makes_no_file(rig):
    text = f"Calls: {as_text('copied.txt').replace('}}', '} }')}"
    persona = {"personaPrefix": text, "persona": text}  # The key has been renamed.
    with rig(only=["thinking-guard"], patches=[{"id": "system-prompt", "config": persona}]) as dsh:
        assert dsh.play("main", as_text("copied.txt")).text == as_text("copied.txt")
        assert "copied.txt" in dsh.requests("main")[0].raw.decode()
        assert not (dsh.cwd / "copied.txt").exists()
