"""A provider's refusal or failure, in the same terms for every provider."""

from typing import Literal, TypeAlias

from msgspec import Struct

ErrorKind: TypeAlias = Literal[
    "size", "pairing", "signature", "tools", "roles", "reasoning", "filter", "invalid", "other"
]


class ProviderError(Struct, frozen=True):
    """Why a request to the model failed. It is a value, and is never raised."""

    kind: ErrorKind
    """What the provider objects to.

    - `size`: the request is too large, for the context window or in bytes.
    - `pairing`: tool calls and their results do not match.
    - `signature`: a thinking block was changed, or its signature is missing or no longer valid.
    - `tools`: there are too many tools, a schema was refused, or the model takes no tools.
    - `roles`: a message's role may not stand where it does.
    - `reasoning`: earlier reasoning must be passed back.
    - `filter`: a content filter objects to something in the request.
    - `invalid`: something else that the messages or tools could have caused.
    - `other`: nothing in the messages or tools, as with a bad key, a rate limit or an outage.
    """
    message: str = ""
    """The provider's own words, shortened if they are long."""
    status: int | None = None
    """The HTTP status. An error inside a stream, or a failed connection, has none."""
    limit: int | None = None
    """The most tokens that the model takes, if a `size` error gives the number."""
    requested: int | None = None
    """The tokens that the request needed, if a `size` error gives the number."""
