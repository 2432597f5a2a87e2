"""A server that the gateway talks to."""

import asyncio
import re
import urllib.request
from collections.abc import Mapping
from ssl import SSLContext

import aiohttp
from yarl import URL

from dsh_core.model.errors import InputError
from dsh_core.panel.origin import LOOPBACK

TOKEN_HEADER = "x-dsh-plugins-token"
CONNECT_SECONDS = 30
_TICKS = 20
# Those that describe one connection or one encoding of the body, which aiohttp writes anew.
_NOT_FORWARDED = frozenset(
    {
        *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"),
        *("host", "content-length", "content-encoding", "accept-encoding"),
        *("proxy-authenticate", "proxy-authorization", "proxy-connection", TOKEN_HEADER),
    }
)
_VERSIONED = re.compile(r"/v\d\w*(?:/openai)?$")


def checked_url(url: str) -> URL:
    """Raises `InputError` if it cannot be an upstream. The message never quotes the URL."""
    try:
        parsed = URL(url.strip())
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ValueError("it must begin with http:// or https:// and a host")
    except ValueError as error:
        raise InputError(f"the upstream is not a usable URL: {error}") from None
    if parsed.user or parsed.password or parsed.query_string or parsed.fragment:
        raise InputError("an upstream's URL takes no key or query: each client sends its own")
    return parsed


def _proxy_for(scheme: str) -> str | None:
    """As curl reads the variables, except that aiohttp speaks no SOCKS."""
    proxies = urllib.request.getproxies()
    given = filter(None, (proxies.get(scheme), proxies.get("all")))
    urls = [proxy if "://" in proxy else f"http://{proxy}" for proxy in given]
    usable = (url for url in urls if url.lower().startswith("http"))
    return next(usable, proxies.get(scheme))


class Upstream:
    def __init__(
        self,
        url: str,
        idle_seconds: float,
        provider: str | None = None,
        trust: SSLContext | None = None,
    ) -> None:
        parsed = checked_url(url)
        host = parsed.host or ""
        self.provider = provider or parsed.host_port_subcomponent or host
        """Its name in routes and settings."""
        self.idle_seconds = idle_seconds
        self.base = str(parsed).rstrip("/")
        self._versioned = bool(_VERSIONED.search(parsed.raw_path.rstrip("/")))
        self._trust = trust
        direct = host in LOOPBACK or urllib.request.proxy_bypass(host)
        self._proxy = None if direct else _proxy_for(parsed.scheme)
        self._timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=idle_seconds)

    async def open(self) -> None:
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._trust or True),
            timeout=self._timeout,
            cookie_jar=aiohttp.DummyCookieJar(),  # One client's cookies are not another's.
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
        )
        # aiohttp would otherwise repeat an idempotent request whose connection broke.
        self._client._retry_connection = False

    async def close(self) -> None:
        await self._client.close()

    def target(self, requested: URL) -> str:
        """Raises `InputError` for a path that could lead out of the configured one."""
        if ".." in re.split(r"[/\\]", requested.path) or not requested.raw_path.startswith("/"):
            raise InputError("the path must begin with / and may not contain ..")
        path = requested.raw_path_qs
        return self.base + (path[3:] if self._versioned and path.startswith("/v1/") else path)

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> aiohttp.ClientResponse:
        return await self._client.request(
            method,
            URL(target, encoded=True),
            headers=[*end_to_end(headers), ("accept-encoding", "identity")],
            data=body or None,
            allow_redirects=False,
            proxy=self._proxy,
        )


class SilenceWatch:
    """The limit on an upstream's silence, while its stream is read.

    aiohttp's own sets a new timer for every read, which is nearly a tenth of the cost of a chunk.
    """

    def __init__(self, response: aiohttp.ClientResponse, seconds: float) -> None:
        self.ticks: int | None = None
        """Set it to 0 before each read and to None after it: a slow client is no silence."""
        self._content, self._interval = response.content, seconds / _TICKS
        if response.connection and response.connection.protocol is not None:  # It has a length.
            response.connection.protocol.read_timeout = None
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)

    def close(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)
        if self.ticks is not None:
            self.ticks += 1
            if self.ticks > _TICKS:
                self._content.set_exception(TimeoutError())


def end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    named = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    if "sec-fetch-dest" in headers:  # A browser sends the cookies of every local app to any port.
        named |= {"cookie", "referer"}
    dropped = _NOT_FORWARDED | named
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


def describe_failure(error: BaseException) -> str:
    """Without the error's own text where that may hold the URL, and so a key."""
    if isinstance(error, InputError):
        return f"the upstream's reply is unusable: {error}"
    if isinstance(error, TimeoutError):
        return "the upstream did not answer in time"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot reach the upstream: {error}"
    return f"the connection to the upstream broke ({type(error).__name__})"
