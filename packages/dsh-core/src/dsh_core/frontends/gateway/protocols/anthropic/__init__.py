"""Anthropic's Messages."""

from collections.abc import Mapping
from contextlib import suppress

from dsh_core.formats.anthropic_messages import MADE_SIGNATURE
from dsh_core.frontends.gateway.protocols.anthropic.relay import AnthropicRelay
from dsh_core.frontends.gateway.protocols.anthropic.request import (
    AnthropicRequest,
    without_made_thinking,
)
from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.protocols.request import MALFORMED, ClientRequest, Recall
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json

_COUNT_TOKENS = "/count_tokens"


def matches(path: str) -> bool:
    path = path.removesuffix(_COUNT_TOKENS)
    # OpenAI's Assistants API has a path with the same ending.
    return path.endswith("/messages") and "/threads/" not in path


def parse(path: str, body: Json, headers: Mapping[str, str]) -> ClientRequest:
    return AnthropicRequest(body, headers, counts_tokens=path.endswith(_COUNT_TOKENS))


def relay(request: ClientRequest) -> Relay:
    return AnthropicRelay(request)


def passed_through(body: bytes, recall: Recall) -> bytes:
    """The body as it came, less any thinking that a plugin made, which no provider would take."""
    if MADE_SIGNATURE.encode() in body:
        with suppress(InputError, *MALFORMED):
            parsed = load_json(body)
            messages = [without_made_thinking(message) for message in parsed["messages"]]
            return dump_json(parsed | {"messages": messages})
    return body
