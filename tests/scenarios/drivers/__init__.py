"""A driver of the conformance suite for each frontend, and what each frontend lacks."""

from functools import partial

from .chat import async_chat, chat
from .gateway import AnthropicClient, OpenAIClient, ResponsesClient, through_gateway
from .kit import kit
from .langchain_agent import langchain_agent
from .offline import stream_filter, transcript_player
from .pydantic_agent import pydantic_agent

_OWN_HISTORY = {"history edits", "passing notes"}
_MAKES_NO_REQUEST = {*_OWN_HISTORY, "requests", "refusals", "cancelling", "notices"}
LACKS = {
    "DSH": {*_OWN_HISTORY, "notices", "no tools"},
    "Gateway": set(),
    "Chat": _OWN_HISTORY,
    "pydantic-ai": set(),
    "LangChain": set(),
    "Test kit": {*_OWN_HISTORY, "usage", "refusals", "cancelling"},
    "`stream`": {*_MAKES_NO_REQUEST, "events", "summaries"},
    "Transcript replay": {*_MAKES_NO_REQUEST, "replies", "usage", "finish reasons"},
}
"""By the frontend's name in docs/writing-a-frontend.md."""


def _streamed_and_whole(name, driver, frontend):
    return {
        f"{name}-streamed": (partial(driver, streamed=True), LACKS[frontend]),
        f"{name}-whole": (partial(driver, streamed=False), {*LACKS[frontend], "cancelling"}),
    }


DRIVERS = {
    **_streamed_and_whole("chat", chat, "Chat"),
    "async-chat": (async_chat, LACKS["Chat"]),
    **_streamed_and_whole("pydantic-ai", pydantic_agent, "pydantic-ai"),
    **_streamed_and_whole(
        "langchain-openai", partial(langchain_agent, protocol="openai", awaited=False), "LangChain"
    ),
    # ChatAnthropic leaves an abandoned stream to the garbage collector. It also reads a stream's
    # input tokens from the last event alone, and the scripted provider gives them in the first.
    "async-langchain-anthropic": (
        partial(langchain_agent, protocol="anthropic", awaited=True, streamed=True),
        {*LACKS["LangChain"], "usage", "cancelling"},
    ),
    **_streamed_and_whole("gateway-openai", partial(through_gateway, OpenAIClient), "Gateway"),
    **_streamed_and_whole(
        "gateway-anthropic", partial(through_gateway, AnthropicClient), "Gateway"
    ),
    **_streamed_and_whole(
        "gateway-responses", partial(through_gateway, ResponsesClient), "Gateway"
    ),
    "kit": (kit, LACKS["Test kit"]),
    "stream": (stream_filter, LACKS["`stream`"]),
    "transcript": (transcript_player, LACKS["Transcript replay"]),
}
"""Those that run in this process, each with what it lacks. DSH has a test module of its own."""
