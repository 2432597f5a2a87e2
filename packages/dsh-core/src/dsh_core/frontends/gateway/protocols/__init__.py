"""The wire formats that the gateway speaks. Each is one folder, and does no I/O."""

from collections.abc import Mapping
from typing import Protocol

from dsh_core.frontends.gateway.protocols import anthropic, openai_chat, responses
from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.protocols.request import ClientRequest, Recall
from dsh_core.model.jsonio import Json


class WireProtocol(Protocol):
    def matches(self, path: str) -> bool:
        """Whether a POST to `path` is in this protocol."""

    def parse(self, path: str, body: Json, headers: Mapping[str, str]) -> ClientRequest:
        """Raises `InputError` for a request that the plugins cannot work on."""

    def relay(self, request: ClientRequest) -> Relay: ...

    def passed_through(self, body: bytes, recall: Recall) -> bytes:
        """What to send for a request that the plugins do not work on."""


PROTOCOLS: tuple[WireProtocol, ...] = (openai_chat, anthropic, responses)
