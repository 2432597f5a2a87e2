"""The example in docs/dsh.md."""

import re
from pathlib import Path

import pytest


def test_the_example_runs(tmp_path, dsh_home):
    pytest.importorskip("deepseek_harness")
    page = (Path(__file__).parents[2] / "docs" / "dsh.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(example, names)
    names["test_a_turn_in_dsh"](tmp_path)
