"""The manual's table says what the drivers declare, and the suite's own parts behave."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_core.testing.conformance import FEATURES, SCENARIOS, as_test

from .drivers import LACKS

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-frontend.md"


def test_the_manuals_table_is_the_drivers():
    section = PAGE.read_text("utf-8").partition("## What differs")[2].partition("\n#")[0]
    rows = re.findall(r"^\| (.+?) \| (`.+`) \|$", section, re.MULTILINE)
    documented = {frontend: set(re.findall(r"`(.+?)`", cell)) for frontend, cell in rows}
    live = {frontend: lacks for frontend, lacks in LACKS.items() if "requests" not in lacks}
    assert documented == {frontend: lacks for frontend, lacks in live.items() if lacks}


def test_every_feature_is_needed_by_a_scenario_and_names_are_unique():
    assert set().union(*(scenario.needs for scenario in SCENARIOS)) == set(FEATURES)
    assert len({scenario.name for scenario in SCENARIOS}) == len(SCENARIOS)


def test_a_misspelt_feature_is_refused():
    with pytest.raises(ValueError, match="'summary' is none of the features"):
        as_test(None, lacks={"summary"})


def test_the_test_kit_does_not_load_the_suite():
    code = "import sys, dsh_core.testing.fixtures; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dsh_core.testing.fixtures" in modules
    assert not {"dsh_core.testing.conformance", "dsh_core.engine", "pydantic"} & set(modules)
