"""The suite fails, in every frontend, when a policy is broken on purpose."""

from pathlib import Path

import pytest

from dsh_core.testing.conformance import SCENARIOS, run_scenario

from .breakages import BREAKAGES
from .drivers import DRIVERS, LACKS
from .drivers.dsh import dsh_with_the_suites_plugins

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


def noticed_by(lacks):
    breakages = [each for each in BREAKAGES if BY_NAME[each.__name__].applies(lacks)]
    assert breakages
    return breakages


def assert_that_the_scenario_fails(name, run):
    """At a check of its own, or because the provider's refusal reaches the client."""
    with pytest.raises(Exception) as failure:
        run(BY_NAME[name])
    assert failure.type is AssertionError or "no valid request" in str(failure.value)


@pytest.mark.parametrize(
    ("driver", "breakage"),
    [
        pytest.param(driver, breakage, id=f"{name}-{breakage.__name__}")
        for name, (driver, lacks) in DRIVERS.items()
        for breakage in noticed_by(lacks)
    ],
)
def test_a_broken_policy_is_noticed(driver, breakage, tmp_path, dsh_home, monkeypatch):
    def run(scenario):
        run_scenario(scenario, driver, dsh_home, tmp_path / "project")

    breakage(monkeypatch.setattr)
    assert_that_the_scenario_fails(breakage.__name__, run)


def test_broken_policies_are_noticed_in_dsh(tmp_path, dsh_home):
    pytest.importorskip("deepseek_harness")
    names = [breakage.__name__ for breakage in noticed_by(LACKS["DSH"])]
    file = str(Path(__file__).with_name("breakages.py"))
    prelude = f"import runpy\nfor name in {names}: runpy.run_path({file!r})[name](setattr)"
    with dsh_with_the_suites_plugins(tmp_path, prelude) as dsh:
        dsh.check(BY_NAME["a_plugin_can_continue_a_turn"])  # The bridge is up.
        for name in names:
            assert_that_the_scenario_fails(name, dsh.check)
