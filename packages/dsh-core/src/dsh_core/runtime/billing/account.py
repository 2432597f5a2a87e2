"""Prices each exchange twice: as it was with the plugins, and as it would have been without.

Where a provider reported usage, the side that was really sent takes it as it is. The other side
takes the same usage, changed by the estimated difference, so that an error common to both cancels.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from dsh_core.api.bill import Bill, Spend
from dsh_core.model.events import Activity
from dsh_core.model.history import History
from dsh_core.model.model_info import ModelInfo, TokenUsage
from dsh_core.model.requests import Route
from dsh_core.runtime.billing.exchanges import Exchange, exchanges
from dsh_core.runtime.billing.scale import scale_of
from dsh_core.runtime.billing.tariff import Tariff
from dsh_core.runtime.steps.request_sizes import Break

_CALL_CHARS = 200
"""What a model writes to ask for a read-back."""


def bills_by_route(
    requests: Sequence[Activity], history: History, model_of: Callable[[Route], ModelInfo]
) -> dict[str, Bill]:
    """In the order in which the routes were first used."""
    bills: dict[str, Bill] = defaultdict(Bill)
    for exchange, bill in priced_exchanges(requests, history, model_of):
        bills[exchange.route] += bill
    return dict(bills)


def priced_exchanges(
    requests: Sequence[Activity], history: History, model_of: Callable[[Route], ModelInfo]
) -> Iterator[tuple[Exchange, Bill]]:
    """Each exchange with its own bill, route by route."""
    by_route: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in exchanges(requests, history):
        by_route[exchange.route].append(exchange)
    for name, made in by_route.items():
        provider, _, model = name.partition("/")
        yield from _Account(made, model_of(Route(provider, model))).priced()


class _Account:
    def __init__(self, made: Sequence[Exchange], model: ModelInfo) -> None:
        self._made = made
        self._model = model
        self._scale = scale_of(made)

    def priced(self) -> Iterator[tuple[Exchange, Bill]]:
        made = self._made
        first = made[0].sizes
        has_prompt = first.prompt or any(exchange.usage for exchange in made)
        lacks_prompt = first.recorded_plain and not has_prompt
        for before, exchange, after in zip([None, *made], made, [*made[1:], None], strict=False):
            bill = self._price(exchange, before, bool(after and after.sizes.extra))
            yield exchange, replace(bill, lacks_prompt=lacks_prompt)

    def _price(self, exchange: Exchange, before: Exchange | None, is_hidden: bool) -> Bill:
        """`is_hidden` says that the reply only led to a request of the plugins' making."""
        sizes = exchange.sizes
        scale = self._scale
        tariff = Tariff(self._model, sizes.cache_seconds)
        warm = self._is_warm(exchange, before, tariff)
        ours = self._estimate(exchange, tariff, sizes.sent, sizes.cached, sizes.broke, warm)
        plain = self._estimate(
            exchange, tariff, sizes.plain, sizes.plain_cached, sizes.plain_broke, warm
        )
        usage = exchange.usage
        if usage and sizes.recorded_plain:
            ours = _shifted(usage, plain, ours)
            plain = usage
        elif usage:
            plain = _shifted(usage, ours, plain)
            ours = usage
        # Without the plugins there is one request for the two, and its reply is the later one.
        if sizes.extra:
            plain = TokenUsage(output=plain.output)
        if is_hidden:
            plain = replace(plain, output=0)
        with_plugins = tariff.spend(ours, estimated=not usage or sizes.recorded_plain)
        if sizes.read_back and before:
            with_plugins += self._read_back(before, tariff)
        return Bill(
            with_plugins=with_plugins,
            without_plugins=tariff.spend(plain, estimated=not (usage and sizes.recorded_plain)),
            steps=int(exchange.is_step),
            extra_requests=sizes.extra + sizes.read_back,
            assumed_read_backs=int(sizes.read_back),
            cache_breaks=int(warm and bool(sizes.broke) and not sizes.plain_broke),
            added_tokens=scale.tokens(sizes.added),
            removed_tokens=scale.tokens(max(sizes.plain + sizes.added - sizes.sent, 0)),
            omitted_tokens=scale.omitted,
            left_alone=sizes.left_alone,
        )

    def _is_warm(self, exchange: Exchange, before: Exchange | None, tariff: Tariff) -> bool:
        """Whether the cache still held the request before. Usage tells better than the clock."""
        if before is None:
            return False
        sizes = exchange.sizes
        broke = sizes.plain_broke if sizes.recorded_plain else sizes.broke
        if exchange.usage and before.usage:
            if not broke:
                return 2 * exchange.usage.cache_read >= before.usage.total_input
            if not (before.usage.cache_read or before.usage.cache_write):
                return False
        return exchange.time - before.time < tariff.seconds

    def _estimate(
        self, exchange: Exchange, tariff: Tariff, chars: int, cached: int, broke: Break, warm: bool
    ) -> TokenUsage:
        scale = self._scale
        if broke == "old" and tariff.charges_for_writes:
            cached = min(cached, exchange.sizes.tools + exchange.sizes.prompt)
        read = scale.omitted + scale.tokens(cached) if warm else 0
        fresh = scale.omitted + scale.tokens(chars) - read
        output = scale.tokens(exchange.output)
        if tariff.charges_for_writes:
            return TokenUsage(output=output, cache_read=read, cache_write=fresh)
        return TokenUsage(input=fresh, output=output, cache_read=read)

    def _read_back(self, step: Exchange, tariff: Tariff) -> Spend:
        """The step's request once more, from the cache. The page is in the next request's size."""
        scale = self._scale
        read = scale.omitted + scale.tokens(step.sizes.sent)
        tokens = TokenUsage(output=scale.tokens(_CALL_CHARS), cache_read=read)
        return tariff.spend(tokens, estimated=True)


def _shifted(reported: TokenUsage, same: TokenUsage, other: TokenUsage) -> TokenUsage:
    """`reported`, changed as much as the estimate `other` differs from the estimate `same`."""
    total = max(reported.total_input + other.total_input - same.total_input, 0)
    read = min(max(reported.cache_read + other.cache_read - same.cache_read, 0), total)
    fresh = total - read
    # A client that sets no cache markers pays for no writes.
    writes = reported.cache_write or (reported.cache_read and other.cache_write)
    uncached = min(reported.input, fresh) if writes else fresh
    return TokenUsage(uncached, reported.output, read, fresh - uncached)
