"""Runs a scenario on a driver, alone or as a pytest test."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from dsh_core.testing.conformance.driver import FEATURES, Driver, Feature
from dsh_core.testing.conformance.scenario import Scenario
from dsh_core.testing.conformance.scenarios import SCENARIOS
from dsh_core.testing.conformance.trial import Trial
from dsh_core.testing.provider import ScriptedProvider


def run_scenario(
    scenario: Scenario,
    driver: Driver,
    home: Path,
    cwd: Path,
    provider: ScriptedProvider | None = None,
) -> None:
    """Raises if the frontend fails it.

    A frontend that is slow to start may keep its `home`, `cwd` and `provider` between scenarios.
    Each deletes the files that it made in `cwd`, and clears the provider's script and requests.
    """
    home.mkdir(parents=True, exist_ok=True)
    cwd.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        provider = provider or stack.enter_context(ScriptedProvider(call_ids="random"))
        trial = Trial(driver, provider, home, cwd, stack)
        stack.callback(_tidy, trial, set(cwd.iterdir()))
        scenario.check(trial)
        refusals = [request.rejected for request in trial.provider.requests if request.rejected]
        assert not refusals, "a real provider would have refused a request"


def as_test(driver: Driver, *, lacks: Iterable[Feature] = ()) -> Callable[..., None]:
    """A pytest test with a case for each scenario that needs nothing in `lacks`."""
    import pytest

    lacks = frozenset(lacks)
    if unknown := sorted(lacks.difference(FEATURES)):
        raise ValueError(f"{unknown[0]!r} is none of the features: {', '.join(FEATURES)}")
    scenarios = [scenario for scenario in SCENARIOS if scenario.applies(lacks)]

    @pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.name)
    def test(scenario: Scenario, tmp_path: Path, dsh_home: Path) -> None:
        run_scenario(scenario, driver, dsh_home, tmp_path / "project")

    return test


def _tidy(trial: Trial, files_before: set[Path]) -> None:
    for file in set(trial.cwd.glob("*.txt")) - files_before:
        file.unlink()
    provider = trial.provider
    provider.script = None
    provider.session = None
    provider.replies.clear()
    provider.requests.clear()
