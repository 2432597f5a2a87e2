"""A scenario is a function of a `Trial`, with a list of what it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from dsh_core.testing.conformance.driver import Feature
from dsh_core.testing.conformance.trial import Trial


@dataclass(frozen=True)
class Scenario:
    """One check. It raises if the frontend does not behave as the others do."""

    name: str
    needs: frozenset[Feature]
    check: Callable[[Trial], None]

    def applies(self, lacks: Iterable[Feature]) -> bool:
        """Whether a frontend that lacks these features can run it."""
        return self.needs.isdisjoint(lacks)


def scenario(*needs: Feature) -> Callable[[Callable[[Trial], None]], Scenario]:
    return lambda check: Scenario(check.__name__, frozenset(needs), check)


def for_each_hook(
    **needs: Iterable[Feature],
) -> Callable[[Callable[..., None]], tuple[Scenario, ...]]:
    """A scenario for each keyword, which the function gets as `hook`."""
    return lambda check: tuple(
        Scenario(f"{check.__name__}_{hook}", frozenset(features), partial(check, hook=hook))
        for hook, features in needs.items()
    )
