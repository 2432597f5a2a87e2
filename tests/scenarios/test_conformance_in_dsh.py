"""The conformance suite in stock DSH."""

import pytest

from dsh_core.testing.conformance import SCENARIOS

from .drivers import LACKS
from .drivers.dsh import dsh_with_the_suites_plugins

pytest.importorskip("deepseek_harness")
APPLICABLE = [scenario for scenario in SCENARIOS if scenario.applies(LACKS["DSH"])]


@pytest.fixture(scope="module")
def dsh(tmp_path_factory):
    with dsh_with_the_suites_plugins(tmp_path_factory.mktemp("dsh")) as dsh:
        yield dsh


@pytest.mark.parametrize("scenario", APPLICABLE, ids=lambda scenario: scenario.name)
def test_conformance(dsh, scenario, dsh_home):
    dsh.check(scenario)
