"""Where a request goes, and where a reply came from."""

from msgspec import Struct


class Route(Struct, frozen=True):
    """A model, and the provider that serves it."""

    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"
