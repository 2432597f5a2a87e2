"""A request to the panel and its answer, whoever carries them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.requests import Route
from dsh_core.runtime.host import Host

MAX_BODY_BYTES = 1 << 20
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    """`/api/<name>`, or one of `rule_paths`."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: bytes | str = b""
    live_routes: Sequence[Route] | None = None
    next_route: Route | None = None
    """What DSH's composer has chosen for the session that is asked about."""

    @property
    def language(self) -> str:
        return self.query.get("language", "en")

    def json(self) -> Json:
        if not isinstance(value := load_json(self.body), dict):
            raise InputError("the body must be a JSON object")
        return value


class Answer(NamedTuple):
    status: int
    body: bytes
    type: str = "application/json"

    @property
    def headers(self) -> dict[str, str]:
        # A browser that shows a refusal would ask for an icon, which the gateway passes upstream.
        policy = {"Content-Security-Policy": "default-src 'none'"} if self.status >= 400 else {}
        return HEADERS | policy | {"Content-Type": f"{self.type}; charset=utf-8"}


def failure(status: int, message: str) -> Answer:
    return Answer(status, dump_json({"error": message}))


def rule_paths(host: Host) -> list[str]:
    return [f"/dsh-{plugin.name}/{leaf}" for plugin in host.plugins for leaf in ("state", "rules")]
