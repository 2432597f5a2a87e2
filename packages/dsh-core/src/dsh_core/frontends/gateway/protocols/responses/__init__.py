"""OpenAI's Responses API."""

import re
from collections.abc import Mapping
from contextlib import suppress

from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.protocols.request import MALFORMED, ClientRequest, Recall
from dsh_core.frontends.gateway.protocols.responses.relay import ResponsesRelay
from dsh_core.frontends.gateway.protocols.responses.request import ResponsesRequest
from dsh_core.frontends.gateway.protocols.responses.stored import as_the_client_knows_it
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json

_PATH = re.compile(r"/responses(?:/compact|/input_tokens)?$")


def matches(path: str) -> bool:
    return bool(_PATH.search(path))


def parse(path: str, body: Json, headers: Mapping[str, str]) -> ClientRequest:
    return ResponsesRequest(body, headers, path.rpartition("/")[2])


def relay(request: ClientRequest) -> Relay:
    assert isinstance(request, ResponsesRequest)
    return ResponsesRelay(request)


def passed_through(body: bytes, recall: Recall) -> bytes:
    """The body as it came, unless it names or holds what the provider never wrote."""
    with suppress(InputError, *MALFORMED):
        given = load_json(body)
        known = as_the_client_knows_it(given, recall)
        return body if known is given else dump_json(known)
    return body
