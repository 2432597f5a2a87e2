"""The conformance suite, on each frontend that runs in this process."""

import pytest

from dsh_core.testing.conformance import SCENARIOS, run_scenario

from .drivers import DRIVERS

CASES = [
    pytest.param(driver, scenario, id=f"{name}-{scenario.name}")
    for name, (driver, lacks) in DRIVERS.items()
    for scenario in SCENARIOS
    if scenario.applies(lacks)
]


@pytest.mark.parametrize(("driver", "scenario"), CASES)
def test_conformance(driver, scenario, tmp_path, dsh_home):
    run_scenario(scenario, driver, dsh_home, tmp_path / "project")
