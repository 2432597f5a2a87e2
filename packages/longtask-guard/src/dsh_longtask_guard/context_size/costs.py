"""Weighs what old text costs in every request against what a break of the prompt cache costs."""

from typing import NamedTuple

from dsh_core import Request
from dsh_longtask_guard.state import GuardContext

_USUAL_READ_PRICE = 0.1
_UNSTATED_SECONDS = 3600.0
"""Providers that state no lifetime keep their cache for a long time."""
_LONG_CACHE_WRITE_PRICE = 2.0
_CAUTION = 1.6
"""Sessions end and compact, so not every batch has the time to pay for itself."""
_READ_BACK_CHARS = 30_000
"""What a batch is likely to cost in text that the model has to read again."""
LEAST_FREE_SAVING = 5000


class CacheRules(NamedTuple):
    """Prices are shares of the price of plain input."""

    read: float
    write: float
    seconds: float

    @property
    def keeps_any_prefix(self) -> bool:
        """A cache that charges for writing has entries only at the ends of recent requests."""
        return self.write <= 1


def cache_rules(ctx: GuardContext, request: Request) -> CacheRules:
    model = ctx.model
    read = _USUAL_READ_PRICE
    write = 1.0
    if model.prices and model.prices.input:
        read = model.prices.cache_read / model.prices.input
        write = max(model.prices.cache_write / model.prices.input, 1.0)
    seconds = model.cache_seconds
    if seconds and write > 1 and (request.cache_seconds or 0) > seconds:
        write = _LONG_CACHE_WRITE_PRICE
    if ctx.settings.cached_price is not None:
        read = ctx.settings.cached_price
    seconds = request.cache_seconds or seconds
    return CacheRules(read, write, _UNSTATED_SECONDS if seconds is None else seconds)


def pays(rules: CacheRules, carried: float, resent: int) -> bool:
    """`carried` sums what a batch could have saved in each step, and `resent` is what it uncaches.

    Nobody knows how long the session will go on. Waiting until the old text has cost as much as
    the break will is the best interval for steady growth, and bounds the loss otherwise.
    """
    cost = max(rules.write - rules.read, 0) * resent + _READ_BACK_CHARS
    return carried * rules.read >= _CAUTION * cost
