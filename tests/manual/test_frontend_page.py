"""Runs the frontend of docs/writing-a-frontend.md, and the test that the page gives it."""

import re
import sys
from pathlib import Path
from types import ModuleType

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-frontend.md"
FRONTEND, TEST = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)


def run_page():
    """The names that the page's test module defines."""
    frontend = ModuleType("my_agent")
    exec(FRONTEND, vars(frontend))
    names = {}
    sys.modules["my_agent"] = frontend
    try:
        exec(TEST, names)
    finally:
        del sys.modules["my_agent"]
    return names


test_conformance = run_page()["test_conformance"]


def test_it_is_short_and_imports_only_public_modules():
    assert len(FRONTEND.splitlines()) < 80
    assert re.findall(r"^from (\S+)", FRONTEND, re.MULTILINE) == ["openai", "dsh_core"]
