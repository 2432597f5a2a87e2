"""Which upstream a request is for, by the start of its path."""

import re
from collections.abc import Iterator, Mapping

from yarl import URL

from dsh_core.frontends.gateway.upstream import Upstream
from dsh_core.model.errors import InputError

_NAME = re.compile(r"[A-Za-z0-9\[][\w.:\[\]-]*", re.ASCII)
_RESERVED = re.compile(r"v\d+|health|dsh-plugins", re.IGNORECASE)
"""Paths that the gateway has already."""


class Upstreams:
    """Each of `named` is served under `/NAME`, and `unnamed` under every other path."""

    def __init__(self, unnamed: Upstream | None, named: Mapping[str, Upstream]) -> None:
        self._unnamed = unnamed
        self._named: dict[str, Upstream] = {}
        for name, upstream in named.items():
            if not _NAME.fullmatch(name):
                raise InputError(f"an upstream's name takes letters, digits and .:_-, not {name!r}")
            if _RESERVED.fullmatch(name):
                raise InputError(f"an upstream cannot be named {name}: that path is taken")
            if name.lower() in self._named:
                raise InputError(f"two upstreams are named {name}")
            self._named[name.lower()] = upstream

    def __iter__(self) -> Iterator[tuple[str, Upstream]]:
        """Each upstream with the path that it is served under."""
        if self._unnamed:
            yield "", self._unnamed
        for name, upstream in self._named.items():
            yield f"/{name}", upstream

    def find(self, requested: URL) -> tuple[Upstream, URL] | None:
        """The upstream, and `requested` without its name."""
        name, _, rest = requested.raw_path[1:].partition("/")
        if upstream := self._named.get(name.lower()):
            query = requested.raw_query_string
            return upstream, URL.build(path=f"/{rest}", query_string=query, encoded=True)
        return (self._unnamed, requested) if self._unnamed else None
