"""Every scenario, a module for each subject."""

from collections.abc import Iterator

from dsh_core.testing.conformance.scenario import Scenario
from dsh_core.testing.conformance.scenarios import (
    failures,
    histories,
    requests,
    seen,
    stops,
    tools,
    turns,
)


def _collect() -> Iterator[Scenario]:
    for module in (seen, tools, turns, requests, histories, stops, failures):
        for value in vars(module).values():
            group = value if isinstance(value, tuple) else (value,)
            yield from (item for item in group if isinstance(item, Scenario))


SCENARIOS = tuple(_collect())
"""Every scenario of the suite."""
