"""The gateway's address for each base URL that a client uses."""

from dsh_core.frontends.gateway.upstream import checked_url
from dsh_core.model.errors import InputError


class Addresses:
    """`chosen` is the user's `--upstream`, which outranks what the client is set up for."""

    def __init__(self, gateway_url: str, chosen: str | None) -> None:
        self.upstreams: dict[str, str] = {}
        """What the gateway must serve, by name."""
        self.providers: dict[str, str] = {}
        """What the client calls each of them. Its logs say the same, and so does `scan`."""
        self._gateway_url = gateway_url
        self._chosen = None if chosen is None else checked_url(chosen)

    @property
    def is_chosen(self) -> bool:
        return self._chosen is not None

    def of(self, base_url: str, provider: str | None = None, *, adds_version: bool = False) -> str:
        """The base URL to give the client instead. With `adds_version`, it appends `/v1` itself.

        The address holds the provider's host and path, since clients look for those in a base URL
        to learn which of a provider's quirks to allow for.
        """
        url = self._chosen or checked_url(base_url)
        path = url.raw_path.rstrip("/")
        if self._chosen:
            path = path.removesuffix("/v1") if adds_version else path or "/v1"
        name = url.host_port_subcomponent or ""
        origin = str(url.origin())
        if self.upstreams.setdefault(name, origin) != origin:
            raise InputError(f"{name} is set up with both http and https")
        if provider and not self._chosen:
            self.providers.setdefault(name, provider)
        return f"{self._gateway_url}/{name}{path}"


def is_plain_url(url: str) -> bool:
    """Whether it can be an upstream. Some clients fill in `{NAME}` only when they call it."""
    try:
        checked_url(url)
    except InputError:
        return False
    return "{" not in url
