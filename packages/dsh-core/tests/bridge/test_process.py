"""The child as a process, with this test in DSH's place."""

import json
import os
import subprocess
import sys

import pytest

from dsh_core.frontends.bridge import PROTOCOL

STUCK = "import time\nprint('importing', flush=True)\ntime.sleep(600)"


@pytest.mark.parametrize("ends_with", ["input", "deadline"])
def test_a_hung_child_ends_by_itself(tmp_path, dsh_home, ends_with):
    info = tmp_path / "stuck-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: stuck\nVersion: 0")
    (info / "entry_points.txt").write_text("[dsh_core.plugins]\na-stuck = stuck")
    (tmp_path / "stuck.py").write_text(STUCK)
    seconds = 600 if ends_with == "input" else 0.2
    hello = {"id": 1, "method": "hello", "params": {"protocol": PROTOCOL}, "seconds": seconds}
    with subprocess.Popen(
        [sys.executable, "-m", "dsh_core.frontends.bridge"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        try:
            print(json.dumps(hello), file=child.stdin, flush=True)
            if ends_with == "input":
                assert child.stderr.readline() == "importing\n"
                child.stdin.close()
            else:
                assert "Timeout (0:00:00.22" in child.stderr.read()
            assert child.wait(60) == 1
        finally:
            child.kill()
