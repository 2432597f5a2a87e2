"""The same scenarios for every frontend, so that a plugin behaves alike in each.

Write a `Driver`, and add one line to a pytest module:

    test_conformance = conformance.as_test(my_driver, lacks={"history edits", "passing notes"})
"""

from dsh_core.testing.conformance.driver import FEATURES, Client, Driver, Feature, Setup
from dsh_core.testing.conformance.runner import as_test, run_scenario
from dsh_core.testing.conformance.scenario import Scenario
from dsh_core.testing.conformance.scenarios import SCENARIOS

__all__ = [
    "FEATURES",
    "SCENARIOS",
    "Client",
    "Driver",
    "Feature",
    "Scenario",
    "Setup",
    "as_test",
    "run_scenario",
]
