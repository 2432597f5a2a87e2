"""Turns characters into tokens, by what a session's own usage shows."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from dsh_core.runtime.billing.exchanges import Exchange

_USUAL_CHARS_PER_TOKEN = 3.5
_FEWEST_CHARS_PER_TOKEN = 1.0
_MOST_CHARS_PER_TOKEN = 6.0
_TELLING_GROWTH = 1000
"""Characters. In a smaller step the tokens are mostly the messages' framing."""


class Scale(NamedTuple):
    chars_per_token: float
    omitted: int
    """Tokens in every request that the record lacks: the system prompt and the tools' schemas."""

    def tokens(self, chars: float) -> int:
        return round(chars / self.chars_per_token)


def scale_of(exchanges: Sequence[Exchange]) -> Scale:
    reported = [
        (exchange.sizes.reported, exchange.usage.total_input)
        for exchange in exchanges
        if exchange.usage and exchange.is_step
    ]
    ratios = [
        (chars - earlier_chars) / (tokens - earlier_tokens)
        for (earlier_chars, earlier_tokens), (chars, tokens) in pairwise(reported)
        if chars - earlier_chars >= _TELLING_GROWTH and tokens > earlier_tokens
    ]
    # The median, since an image or hidden reasoning adds tokens and no characters.
    ratio = median(ratios) if ratios else _USUAL_CHARS_PER_TOKEN
    scale = Scale(min(max(ratio, _FEWEST_CHARS_PER_TOKEN), _MOST_CHARS_PER_TOKEN), 0)
    if not reported or not exchanges[0].sizes.recorded_plain:
        return scale
    # The record of a resumed session also omits its past, but only until a compaction.
    after_shrinking = (now for before, now in pairwise(reported) if now[0] < before[0])
    omitted = min(tokens - scale.tokens(chars) for chars, tokens in (reported[0], *after_shrinking))
    return scale._replace(omitted=max(omitted, 0))
