"""Limits, and a short seeded fuzz. `DSH_FUZZ_EXAMPLES=20000` makes it a long one."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsh_core import Host, InputError
from dsh_core.formats.log_file import MAX_LINE_BYTES, MAX_LOG_BYTES, zstd
from dsh_core.formats.openai_messages import message_to_openai
from dsh_core.formats.transcript import MAX_TRANSCRIPT_BYTES
from dsh_core.frontends.replay.recordings import open_recording
from dsh_core.frontends.replay.report import report_lines
from dsh_core.frontends.replay.report_json import json_report
from dsh_core.frontends.replay.run import replay
from dsh_core.model.jsonio import dump_json

HEADER = b'{"type":"session","version":4,"id":"s"}\n'
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
from dsh_core.cli.main import main
main()
"""
FUZZ = settings(
    max_examples=int(os.environ.get("DSH_FUZZ_EXAMPLES", "60")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        7,
        2**70,
        1.5,
        "",
        "x",
        "\ud83d\0\x1b[2J",
        [],
        [[]],
        [1],
        {},
        [{}],
        {"a": 1},
    ]
)


def bomb(megabyte, limit):
    return zstd.compress(HEADER) + zstd.compress(megabyte) * ((limit >> 20) + 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: bomb(b"\n" * (1 << 20), MAX_LOG_BYTES), "larger than the limit of 1024 MiB"),
        (lambda: bomb(b"a" * (1 << 20), MAX_LINE_BYTES), "longer than the limit of 64 MiB"),
        (lambda: HEADER + b"[" * 1_000_000, "line 2: the JSON is nested too deeply"),
        (lambda: b"[" * 1_000_000, "nested too deeply"),
        (None, "a transcript's limit of 256 MiB"),
    ],
)
def test_limits_refuse_under_a_memory_cap(content, message, write, dsh_home):
    path = write(content() if content else b"[")
    if content is None:
        os.truncate(path, MAX_TRANSCRIPT_BYTES + 1)
    argv = [sys.executable, "-c", CAPPED, "replay", str(path)]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: {path}: ")
    assert message in done.stderr


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def mutate(data, document):
    for _ in range(data.draw(st.integers(1, 3))):
        found = list(places(document))
        parent, key = found[data.draw(st.randoms(use_true_random=True)).randrange(len(found))]
        if data.draw(st.integers(0, 3)):
            parent[key] = json.loads(json.dumps(data.draw(ODD_VALUES)))
        else:
            del parent[key]
    return document


def replays_or_refuses(path):
    """With whichever plugins are installed. Any error but `InputError` fails the test."""
    with Host() as host:
        try:
            outcome = replay(
                host,
                open_recording(path),
                on_request=lambda request: dump_json(
                    list(map(message_to_openai, request.messages))
                ),
            )
        except InputError:
            return
        json.loads(dump_json(json_report(outcome)))
        assert "\x1b[2J" not in "".join(report_lines(host, outcome, "log", whole=True))


@FUZZ
@given(st.data(), st.sampled_from(["0.1.0rc6", "0.1.5rc1", "0.2.1rc2"]))
def test_logs_with_wrong_values(recorded, write, dsh_home, data, release):
    replays_or_refuses(write(mutate(data, recorded(release))))


@FUZZ
@given(st.randoms(use_true_random=True), st.sampled_from(["s.jsonl", "s.zstd"]))
def test_logs_with_wrong_bytes(recorded, write, dsh_home, random, name):
    content = bytearray(write(recorded(), name).read_bytes())
    at = random.randrange(len(content))
    content[at : at + random.choice([1, 9, len(content)])] = random.randbytes(random.randrange(3))
    replays_or_refuses(write(bytes(content), name))


@FUZZ
@given(st.data(), st.sampled_from(["claude", "codex", "opencode", "pi"]))
def test_other_agents_logs_with_wrong_values(agents_log, write, dsh_home, data, agent):
    log = mutate(data, agents_log(agent))
    replays_or_refuses(write(json.dumps(log).encode() if agent == "opencode" else log))


@FUZZ
@given(st.data())
def test_transcripts_with_wrong_values(write, dsh_home, data):
    call = {"id": "c", "function": {"name": "read", "arguments": "{}"}}
    document = {
        "model": "m",
        "tools": [{"function": {"name": "read", "parameters": {"properties": {"a": {}}}}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "go"}]},
            {"role": "assistant", "reasoning_content": "so", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "out"},
            {"role": "assistant", "content": "<think>a</think>b"},
        ],
        "compactions": [{"at": 3, "kept_from": 3, "summary": "s"}],
    }
    replays_or_refuses(write(json.dumps(mutate(data, document)).encode()))
