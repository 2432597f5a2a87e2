"""OpenAI's Chat Completions."""

from collections.abc import Mapping

from dsh_core.frontends.gateway.protocols.openai_chat.relay import OpenAIRelay
from dsh_core.frontends.gateway.protocols.openai_chat.request import OpenAIRequest
from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.protocols.request import ClientRequest, Recall
from dsh_core.model.jsonio import Json


def matches(path: str) -> bool:
    return path.endswith("/chat/completions")


def parse(path: str, body: Json, headers: Mapping[str, str]) -> ClientRequest:
    return OpenAIRequest(body, headers)


def relay(request: ClientRequest) -> Relay:
    return OpenAIRelay(request)


def passed_through(body: bytes, recall: Recall) -> bytes:
    return body
