"""When to ask a busy provider again, by the rules of the openai and anthropic clients."""

from contextlib import suppress

from aiohttp import ClientResponse as UpstreamResponse

_TRIES = 2
_FIRST_SECONDS = 0.5
_MOST_SECONDS = 30.0
"""The client hears nothing meanwhile, so a longer wait is left to it."""
_PASSING = (408, 409, 429)


class Retries:
    """For one response."""

    def __init__(self) -> None:
        self._tries = 0

    def pause_after(self, response: UpstreamResponse) -> float | None:
        """The seconds to wait before the same request is sent again. None if it is not."""
        is_passing = response.status in _PASSING or response.status >= 500
        is_final = response.headers.get("x-should-retry") == "false"
        if not is_passing or is_final or self._tries >= _TRIES:
            return None
        seconds: float = _FIRST_SECONDS * 2**self._tries
        with suppress(KeyError, ValueError):
            seconds = float(response.headers["retry-after"])
        self._tries += 1
        return seconds if 0 <= seconds <= _MOST_SECONDS else None
