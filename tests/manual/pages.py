"""Reads the manual's pages."""

import re
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parents[2]


def blocks(page, language="python"):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def as_plugin(source):
    module = ModuleType("example")
    exec(source, vars(module))
    return {"example": module}
