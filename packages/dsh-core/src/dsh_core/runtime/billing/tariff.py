"""A route's prices and cache rules."""

from dsh_core.api.bill import Spend
from dsh_core.model.model_info import ModelInfo, Prices, TokenUsage

_USUAL_RATIOS = Prices(input=1.0, output=4.0, cache_read=0.1, cache_write=1.0)
_UNSTATED_SECONDS = 3600.0
_LONG_CACHE_WRITE = 2.0
"""Times the price of input, for an entry that outlasts the default lifetime."""
_MILLION = 1_000_000


class Tariff:
    """`asked_seconds` is the lifetime that the client asked of the cache."""

    def __init__(self, model: ModelInfo, asked_seconds: float | None) -> None:
        listed = model.prices
        prices = listed if listed and listed.input else _USUAL_RATIOS
        usual_seconds = _UNSTATED_SECONDS if model.cache_seconds is None else model.cache_seconds
        self.seconds = asked_seconds or usual_seconds
        self.charges_for_writes = prices.cache_write > prices.input
        """Such a cache has entries only at the ends of requests, and after the system prompt."""
        self._dollars_per_token = listed.input / _MILLION if listed else None
        self._read = prices.cache_read / prices.input
        self._write = prices.cache_write / prices.input
        self._output = prices.output / prices.input
        if self.charges_for_writes and self.seconds > usual_seconds:
            self._write = _LONG_CACHE_WRITE

    def spend(self, tokens: TokenUsage, *, estimated: bool) -> Spend:
        weight = (
            tokens.input
            + tokens.cache_read * self._read
            + tokens.cache_write * self._write
            + tokens.output * self._output
        )
        dollars = None if self._dollars_per_token is None else weight * self._dollars_per_token
        return Spend(tokens, dollars, weight, estimated)
