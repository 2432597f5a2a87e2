"""What is known about a route's model: from its name, the price list and the `models` setting."""

from typing import Any

from dsh_core.model.model_info import ModelInfo, Prices
from dsh_core.model.model_names import binds_by_name, cache_seconds_by_name, named_window
from dsh_core.model.requests import Route
from dsh_core.runtime.settings.core import CoreSettings


def model_info(route: Route, settings: CoreSettings, window: int | None = None) -> ModelInfo:
    """Everything known about the model. The first call loads the price list, which is slow."""
    from dsh_core.runtime.settings.price_list import listed_facts

    named = {
        "window": window or named_window(route.model),
        "cache_seconds": cache_seconds_by_name(route.model),
    }
    configured = [vars(entry) for entry in settings.models if entry.matches(route)]
    facts = _merge([listed_facts(route), named, *configured])
    return ModelInfo(
        window=facts.get("window"),
        prices=_prices(facts),
        cache_seconds=facts.get("cache_seconds"),
        binds_history=binds_history(route, settings),
    )


def binds_history(route: Route, settings: CoreSettings) -> bool:
    """Whether the model ties its thinking to the history. This never loads the price list."""
    for entry in reversed(settings.models):
        if entry.binds_history is not None and entry.matches(route):
            return entry.binds_history
    return binds_by_name(route.model)


def _merge(sources: list[dict[str, Any]]) -> dict[str, Any]:
    """Each fact from the last source that gives it. The keys are the fields of `ModelEntry`."""
    return {name: value for facts in sources for name, value in facts.items() if value is not None}


def _prices(facts: dict[str, Any]) -> Prices | None:
    if "input_price" not in facts or "output_price" not in facts:
        return None
    # Where the cache has no price of its own, its tokens are billed as plain input.
    return Prices(
        input=facts["input_price"],
        output=facts["output_price"],
        cache_read=facts.get("cache_read_price", facts["input_price"]),
        cache_write=facts.get("cache_write_price", facts["input_price"]),
    )
