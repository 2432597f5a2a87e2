"""OpenAI's Responses API."""

import re
from collections.abc import Mapping
from contextlib import suppress

from dsh_core.formats.responses_input import without_made_items
from dsh_core.formats.responses_output import MADE
from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.protocols.request import MALFORMED, ClientRequest
from dsh_core.frontends.gateway.protocols.responses.relay import ResponsesRelay
from dsh_core.frontends.gateway.protocols.responses.request import ResponsesRequest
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


def passed_through(body: bytes) -> bytes:
    """The body as it came, less the ids and reasoning that plugins made."""
    if MADE.encode() in body:
        with suppress(InputError, *MALFORMED):
            parsed = load_json(body)
            return dump_json(parsed | {"input": without_made_items(parsed["input"])})
    return body
