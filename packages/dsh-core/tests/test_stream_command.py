import json
import subprocess
import sys

import pytest

SOURCE = """
from dsh_core import PluginSpec, ReplaceText, Settings, hookimpl

class Spelling(Settings):
    new_word: str = "color"

@hookimpl
def plugin_spec():
    return PluginSpec(settings=Spelling)

@hookimpl
def llm_stream(ctx):
    print("this is not a chunk")
    return [ReplaceText({"colour": ctx.settings.new_word})]
"""
FINISH = {"type": "finish", "reason": {"kind": "stop"}}


@pytest.fixture(autouse=True)
def spelling(install):
    install("spelling", SOURCE)


def text(value):
    return {"type": "text-delta", "index": 0, "text": value}


def lines(*rows, end="\n"):
    return "".join(json.dumps(row) + end for row in rows).encode()


def stored(output):
    rows = map(json.loads, output.splitlines())
    return [row["block"]["text"] for row in rows if row["type"] == "block-end"]


def test_a_request_line_begins_a_session_that_is_not_stored(command, dsh_home):
    request = {"type": "request", "settings": {"spelling": {"newWord": "hue"}}}
    reply = [text("col"), text("our\ud83d"), FINISH]
    sent = lines(*reply, request, *reply, {"type": "request"}, *reply, end="\r\n\r\n")
    done = command("stream", stdin=b"\xef\xbb\xbf" + sent.rstrip())
    assert stored(done.out) == ["color\ud83d", "hue\ud83d", "color\ud83d"]
    assert not dsh_home.exists()


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (b"{oops", "line 2: not valid JSON"),
        (b'{"type": "text-delta", "index": 0}', 'line 2: a text-delta chunk needs "text"'),
        (b'{"type": "request", "settings": {"spelling": {"enabled": 7}}}', "true or false"),
        (b"x" * (65 << 20), "line 2: longer than the limit"),
    ],
    ids=["json", "field", "setting", "size"],
)
def test_bad_input_names_its_line_and_held_text_is_kept(command, bad, words):
    done = command("stream", stdin=lines(text("a col")) + bad)
    assert (done.code, words in done.err) == (1, True)
    assert "".join(json.loads(row).get("text", "") for row in done.out.splitlines()) == "a col"


def test_output_is_flushed_as_input_arrives():
    argv, pipe = [sys.executable, "-m", "dsh_core", "stream"], subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        child.stdin.write(lines(text("Hello.")))
        child.stdin.flush()
        assert json.loads(child.stdout.readline())["type"] == "block-start"
        assert json.loads(child.stdout.readline()) == text("Hello.")
