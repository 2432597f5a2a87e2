"""What a model costs and holds, and what a reply used."""

from msgspec import Struct

_MILLION = 1_000_000


class TokenUsage(Struct, frozen=True):
    """Tokens as the provider reported them. No token is in two fields."""

    input: int = 0
    """Input tokens that were neither read from the prompt cache nor written to it."""
    output: int = 0
    """Tokens that the model wrote, reasoning included."""
    cache_read: int = 0
    """Input tokens that were read from the prompt cache."""
    cache_write: int = 0
    """Input tokens that were written to the prompt cache."""

    @property
    def total_input(self) -> int:
        """All the tokens of the request, cached or not."""
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "TokenUsage") -> "TokenUsage":
        return TokenUsage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
        )


class Prices(Struct, frozen=True):
    """A model's base prices, in dollars per million tokens."""

    input: float
    """The price of input that does not touch the prompt cache."""
    output: float
    """The price of what the model writes."""
    cache_read: float
    """The price of input that is read from the prompt cache."""
    cache_write: float
    """The price of input that is written to the prompt cache, for its default lifetime."""


class ModelInfo(Struct, frozen=True):
    """What is known about the model on a route. A fact that is not known is `None`."""

    window: int | None = None
    """The context window in tokens. A provider may serve the model with a smaller one."""
    prices: Prices | None = None
    """The prices that apply now. Some providers charge more at certain hours."""
    cache_seconds: float | None = None
    """How long the provider keeps an unused entry in its prompt cache, by default."""
    binds_history: bool = False
    """Whether the model's thinking is valid only while everything before it is unchanged."""

    def cost(self, usage: TokenUsage) -> float | None:
        """The cost of `usage` in dollars, or `None` if the prices are not known.

        Surcharges, such as for a very long request or a longer cache lifetime, are left out.
        """
        if self.prices is None:
            return None
        total = (
            usage.input * self.prices.input
            + usage.output * self.prices.output
            + usage.cache_read * self.prices.cache_read
            + usage.cache_write * self.prices.cache_write
        )
        return total / _MILLION
