"""What is known about a route's model: from its name, the price list and the `models` setting."""

from dsh_core.model.model_info import ModelInfo, Prices
from dsh_core.model.model_names import binds_by_name, cache_seconds_by_name, named_window
from dsh_core.model.requests import Route
from dsh_core.runtime.settings.core import CoreSettings, ModelEntry


def model_info(route: Route, settings: CoreSettings, window: int | None = None) -> ModelInfo:
    """Everything known about the model. The first call loads the price list, which is slow."""
    from dsh_core.runtime.settings.price_list import listed_facts

    named = ModelEntry(
        window=window or named_window(route.model),
        cache_seconds=cache_seconds_by_name(route.model),
    )
    configured = [entry for entry in settings.models if entry.matches(route)]
    facts = _merge([listed_facts(route), named, *configured])
    return ModelInfo(
        window=facts.window,
        prices=_prices(facts),
        cache_seconds=facts.cache_seconds,
        binds_history=binds_history(route, settings),
    )


def binds_history(route: Route, settings: CoreSettings) -> bool:
    """Whether the model ties its thinking to the history. This never loads the price list."""
    for entry in reversed(settings.models):
        if entry.binds_history is not None and entry.matches(route):
            return entry.binds_history
    return binds_by_name(route.model)


def _merge(entries: list[ModelEntry]) -> ModelEntry:
    """Each fact from the last entry that gives it."""
    facts = {name: value for entry in entries for name, value in entry if value is not None}
    return ModelEntry.model_construct(**facts)


def _prices(facts: ModelEntry) -> Prices | None:
    if facts.input_price is None or facts.output_price is None:
        return None
    # Where the cache has no price of its own, its tokens are billed as plain input.
    read = facts.cache_read_price
    write = facts.cache_write_price
    return Prices(
        input=facts.input_price,
        output=facts.output_price,
        cache_read=facts.input_price if read is None else read,
        cache_write=facts.input_price if write is None else write,
    )
