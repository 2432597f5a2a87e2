"""Decides what kind of request has come, and opens its turn."""

from contextlib import suppress

from aiohttp import web

from dsh_core.formats.anthropic_messages import MADE_SIGNATURE
from dsh_core.frontends.gateway.anthropic_chat import AnthropicChat, without_made_thinking
from dsh_core.frontends.gateway.anthropic_relay import AnthropicRelay
from dsh_core.frontends.gateway.chat import Chat
from dsh_core.frontends.gateway.containment import Watchdog
from dsh_core.frontends.gateway.identity import DSH_SESSION_HEADER, Identity
from dsh_core.frontends.gateway.ledger import Ledger
from dsh_core.frontends.gateway.openai_chat import OpenAIChat
from dsh_core.frontends.gateway.openai_relay import OpenAIRelay
from dsh_core.frontends.gateway.relay import Relay
from dsh_core.frontends.gateway.turn import Round, Turn
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.requests import Route

_DSH_COMPACTION_HEADER = "x-deepseek-harness-compact"
_MALFORMED = (AttributeError, KeyError, TypeError, RecursionError)


class Intake:
    def __init__(
        self, request: web.Request, body: bytes, target: str, ledger: Ledger, provider: str
    ) -> None:
        self.turn: Turn | None = None
        path = request.path.rstrip("/")
        self._anthropic = path == "/messages" or path.endswith("/v1/messages")
        known = self._anthropic or path.endswith("/chat/completions")
        self.is_chat = known and request.method == "POST"
        self._headers, self._body, self._target = request.headers, body, target
        self._ledger, self._provider = ledger, provider

    def begin(self) -> Round:
        """Raises `InputError` for a request that must pass through. It may block."""
        chat, headers = self._read(), self._headers
        summarizes = _DSH_COMPACTION_HEADER in headers
        alone = not chat.tools and len(chat.items) == 1
        if alone and DSH_SESSION_HEADER in headers and not summarizes:
            raise InputError("it asks for a session's title")
        identity = Identity(chat, headers, self._target, self._ledger.salt)
        route = Route(self._provider, str(chat.body.get("model") or ""))
        self.turn = turn = Turn(self._ledger, chat, identity, route)
        prefilled = chat.items[-1].role == "assistant" and not chat.is_paused
        return turn.begin_aside(prefilled) if summarizes or prefilled else turn.begin()

    def relay(self, watchdog: Watchdog) -> Relay:
        return AnthropicRelay(watchdog) if self._anthropic else OpenAIRelay(watchdog)

    def untouched_body(self) -> bytes | None:
        """None, unless it holds thinking that a plugin made, as when a client counts tokens."""
        if MADE_SIGNATURE.encode() in self._body:
            with suppress(InputError, *_MALFORMED):
                body = load_json(self._body)
                messages = [without_made_thinking(message) for message in body["messages"]]
                return dump_json(body | {"messages": messages})
        return None

    def _read(self) -> Chat:
        try:
            chat = (AnthropicChat if self._anthropic else OpenAIChat)(load_json(self._body))
        except _MALFORMED:
            raise InputError("its messages have an unknown form") from None
        if not chat.items:
            raise InputError("it has no messages")
        return chat
