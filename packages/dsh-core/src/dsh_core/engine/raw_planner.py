"""The way back after a refusal, for a frontend whose agent builds its own requests."""

from collections.abc import Hashable, Set

from msgspec.structs import replace

from dsh_core.engine import way_back
from dsh_core.engine.policies import MAX_RETRIES
from dsh_core.engine.signatures import signatures_in, without_thinking
from dsh_core.engine.terms import store_terms, stored_terms
from dsh_core.engine.view import Outgoing, with_injected_text_merged
from dsh_core.engine.way_back import Remedy
from dsh_core.model.messages import Message
from dsh_core.model.provider_error import ErrorKind, ProviderError
from dsh_core.model.requests import Request
from dsh_core.runtime.host import Host
from dsh_core.runtime.sessions.session import Session


class RawPlanner:
    """Passes the attempts at one request through the plugins. Make a new one for each step."""

    _given: Request
    _planned: Request

    def __init__(self, host: Host, session: Session) -> None:
        self._host = host
        self._session = session
        self._retries = 0
        self._trying: list[Remedy] = []
        self._cause: ErrorKind = "other"
        self._plugin_tools: Set[str] = frozenset()

    def plan(self, given: Request, plugin_tools: Set[str]) -> Request:
        """What to send for the agent's request. `plugin_tools` names our tools in it."""
        session = self._session
        self._given = given
        self._plugin_tools = plugin_tools
        remedies = self._remedies()
        session.data.requests_left_alone = "own-request" in remedies
        request = session.rewrite(self._with(remedies))
        # A remedy on trial must not silence the plugins in the steps that follow.
        session.data.requests_left_alone = "own-request" in remedies - {*self._trying}
        if "merge" in remedies:
            rows = with_injected_text_merged(map(Outgoing, request.messages))
            request = replace(request, messages=tuple(row.message for row in rows))
        self._planned = request
        return request

    def ask_plugins(self, error: ProviderError) -> bool:
        """Call `llm_error`. Returns whether to plan the request again."""
        wanted = self._session.refused(self._planned, error)
        if not wanted or self._retries >= MAX_RETRIES:
            return False
        self._retries += 1
        return True

    def try_remedy(self, error: ProviderError) -> bool:
        """Take up the next remedy that would change the request. False if there is none."""
        remedies = self._remedies()
        if self._retries >= MAX_RETRIES or "own-request" in self._trying:
            return False
        for remedy in way_back.remedies_for(error, remedies, self._retries):
            if self._would_help(remedy, error):
                self._trying.append(remedy)
                self._cause = error.kind
                self._retries += 1
                return True
        return False

    def accepted(self) -> None:
        """The provider has taken the last plan, so what it took to get there is kept."""
        session = self._session
        if not self._trying:
            way_back.forget_slip(self._host, self._setup())
            return
        last = self._trying[-1]
        session.warn(way_back.TOLD[last].fill(route=self._given.route))
        # What was tried before the last remedy did not help.
        way_back.remember(self._host, self._setup(), session, last, self._cause, self._retries)
        if "no-thinking" in self._trying:
            terms = replace(stored_terms(session), thinking_from=session.history.next_seq)
            store_terms(session, terms)
        self._trying = []

    def _would_help(self, remedy: Remedy, error: ProviderError) -> bool:
        planned = self._planned
        if remedy == "no-tools":
            return any(tool.name in self._plugin_tools for tool in planned.tools)
        if remedy == "merge":
            return any(message.plugin for message in planned.messages)
        if remedy == "no-thinking":
            return any(map(signatures_in, planned.messages))
        # The agent keeps every message itself, so the other remedies have nothing to undo.
        if remedy != "own-request" or self._session.has_required_plugin:
            return False
        own = self._with(self._remedies() | {remedy})
        if error.kind == "filter":
            return own.messages != planned.messages
        return _size(own) < _size(planned) if error.kind == "size" else own != planned

    def _with(self, remedies: Set[Remedy]) -> Request:
        """The agent's request as the plugins get it."""
        request = self._given
        if "no-tools" in remedies or "own-request" in remedies:
            tools = tuple(tool for tool in request.tools if tool.name not in self._plugin_tools)
            request = replace(request, tools=tools)
        if "own-request" in remedies:
            request = replace(request, messages=_without_injected(request.messages))
        history = self._session.history
        first_seq = stored_terms(self._session).thinking_from
        if "no-thinking" in remedies:
            first_seq = history.next_seq
        if not first_seq:
            return request
        pairs = zip(history.surface, history.messages, strict=True)
        earlier = {message.id for seq, message in pairs if seq < first_seq}
        messages = (without_thinking(m) if m.id in earlier else m for m in request.messages)
        return replace(request, messages=tuple(m for m in messages if m.content))

    def _remedies(self) -> set[Remedy]:
        remedies = {*way_back.remembered(self._host, self._setup(), self._session), *self._trying}
        if self._session.has_required_plugin:
            remedies.discard("own-request")
        return remedies

    def _setup(self) -> Hashable:
        return self._given.route, tuple(tool.name for tool in self._given.tools)


def _without_injected(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """A message that continued a turn stays, or two replies would stand side by side."""
    kept: list[Message] = []
    for message in messages:
        if not message.plugin or (kept and kept[-1].role == "assistant"):
            kept.append(message)
    return tuple(kept)


def _size(request: Request) -> int:
    return sum(message.size for message in request.messages) + len(repr(request.tools))
