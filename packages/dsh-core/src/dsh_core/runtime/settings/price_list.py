"""Looks a route up in the price list that comes with genai-prices.

Importing this module loads the whole list, so import it only when a price or window is needed.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache

from genai_prices import types

# Not `get_snapshot()`, which gives downloaded prices if the application runs the updater.
from genai_prices.data import providers
from genai_prices.data_snapshot import find_provider_by_id

from dsh_core.model.model_names import plain_name, without_window
from dsh_core.model.requests import Route

_PROTOCOLS = ("openai", "anthropic")
"""Clients give these as the provider of any model that speaks the protocol."""

_LOCAL_SERVER = re.compile(r"ollama|llama[-_.]?cpp|lm[-_ ]?studio|vllm|sglang")
_LOCAL_BUILD = re.compile(r":|distill|gguf|awq|gptq|mlx|\b(?:fp|int|q)\d|\b\d+b\b")
"""Marks of weights that someone serves for themselves, to which the maker's list does not apply."""


def listed_facts(route: Route) -> dict[str, float | None]:
    """The model's window and present prices, by the names that `ModelEntry` gives them."""
    listing, window = _look_up(route)
    if listing is None:
        return {}
    prices = listing.get_prices(datetime.now(UTC))
    return {
        "window": window,
        "input_price": _base_price(prices, "input_mtok"),
        "output_price": _base_price(prices, "output_mtok"),
        "cache_read_price": _base_price(prices, "cache_read_mtok"),
        "cache_write_price": _base_price(prices, "cache_write_mtok"),
    }


@lru_cache(maxsize=256)
def _look_up(route: Route) -> tuple[types.ModelInfo | None, int | None]:
    """The listing whose prices apply to the route, and the model's window."""
    if _LOCAL_SERVER.search(route.provider.lower()):
        return None, None
    seller = _find_seller(route.provider)
    listing = _find_model(seller, route.model) if seller else None
    original = _find_at_maker(route.model)
    # A known seller sets its own terms, so for a model that it lacks the maker's would be a guess.
    if listing is None and (seller is None or seller.id in _PROTOCOLS):
        listing = original
    if listing is None:
        return None, None
    if listing.context_window is None and original is not None:
        return listing, original.context_window
    return listing, listing.context_window


def _find_seller(name: str) -> types.Provider | None:
    """The provider with this id or host name."""
    name = name.strip().lower()
    if "." not in name:
        return find_provider_by_id(providers, name.removesuffix("-official"))
    url = f"https://{name}/"
    return next((seller for seller in providers if re.match(seller.api_pattern, url)), None)


def _find_at_maker(model: str) -> types.ModelInfo | None:
    name = plain_name(model)
    if _LOCAL_BUILD.search(name):
        return None
    for maker in providers:
        if maker.model_match is not None and maker.model_match.is_match(name):
            return _find_model(maker, name)
    return None


def _find_model(provider: types.Provider, model: str) -> types.ModelInfo | None:
    for name in (without_window(model), plain_name(model)):
        found = provider.find_model(name, all_providers=providers)
        if found is not None:
            return found
    return None


def _base_price(prices: types.ModelPrice, key: str) -> float | None:
    price = getattr(prices, key, None)
    if isinstance(price, types.TieredPrices):
        return float(price.base)
    return None if price is None else float(price)
