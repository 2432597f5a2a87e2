"""Keeps other web pages away from a local server."""

import re
from collections.abc import Collection, Mapping

LOOPBACK = frozenset({"127.0.0.1", "localhost", "::1"})
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


def refusal(headers: Mapping[str, str], allowed_hosts: Collection[str] = LOOPBACK) -> str | None:
    """Why a request with these headers must be refused, or None.

    `allowed_hosts` holds lower-case names without a port, and IPv6 addresses without brackets.
    A page that points its own name at this machine fails the first check. One that calls the
    server by its real name fails the second, as browsers say where such a call comes from.
    """
    authority = headers.get("Host", "").lower()
    match = _AUTHORITY.fullmatch(authority)
    if not match or (match[1] or match[2]) not in allowed_hosts:
        return f"the Host header must name one of: {', '.join(sorted(allowed_hosts))}"
    origin = headers.get("Origin")
    if origin is not None and origin.lower() not in (f"http://{authority}", f"https://{authority}"):
        return "requests from another web page's origin are refused"
    return None
