"""Builds the requests of one response, and builds them otherwise after a refusal."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dsh_core.api.words import Words
from dsh_core.engine import fitting, pasting, way_back
from dsh_core.engine.entries import Entry
from dsh_core.engine.options import StepOptions
from dsh_core.engine.policies import MAX_RETRIES, plugin_tools
from dsh_core.engine.terms import (
    Terms,
    holds_signed_thinking,
    store_terms,
    stored_terms,
    terms_for_step,
)
from dsh_core.engine.view import (
    Outgoing,
    View,
    after_plugins,
    with_injected_text_merged,
    without_our_reasoning,
)
from dsh_core.engine.way_back import Remedy
from dsh_core.model.messages import Message
from dsh_core.model.provider_error import ErrorKind, ProviderError
from dsh_core.model.requests import Request, Route, ToolSchema
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.session import Session

_LEFT_ALONE = Words(
    "{route} ties its thinking to the history, so replies are repaired and requests are left as "
    "they are. core.changeSignedRequests lets plugins change them; the conversation then goes on "
    "only through here.",
    "{route} 将思考内容与历史绑定，因此只修复回复，不改动请求。开启 core.changeSignedRequests "
    "后插件可以改动请求，但该对话此后只能经由这里继续。",
)
_CLIPPED = Words(
    "The request for a summary did not fit {route}, so its longest messages lost their middle.",
    "生成摘要的请求超出 {route} 的容量，因此删去了最长几条消息的中间部分。",
)


class Asked(NamedTuple):
    """What the frontend asked for."""

    route: Route
    tools: tuple[ToolSchema, ...]
    options: StepOptions


class Plan(NamedTuple):
    """One request, as it is to be sent."""

    request: Request
    rows: list[Outgoing] | None
    """None where they are simply the request's messages."""
    own_tools: frozenset[str]
    terms: Terms

    @property
    def outgoing(self) -> list[Outgoing]:
        return self.rows or [Outgoing(message) for message in self.request.messages]


class Planner:
    """`sent` is the client's own history, if it keeps one."""

    def __init__(self, host: Host, session: Session, sent: Sequence[Entry] | None) -> None:
        self.retries = 0
        self.quoted: tuple[Message, ...] | None = None
        """The session's messages, where the request has them pasted into its own."""
        self._host = host
        self._session = session
        self._sent = sent
        self._first_seq = session.history.next_seq
        self._trying: dict[Remedy, int] = {}
        """Remedies that have not worked yet, each with the seq from which it spares messages."""
        self._worked: dict[Remedy, int] = {}
        self._cause: ErrorKind = "other"
        self._size_limit: int | None = None
        self._refused_size = 0

    def prepare(self, asked: Asked) -> None:
        """Call it before `agent_pre_step`, whose injections depend on the terms."""
        session = self._session
        remedies = self._remedies(asked)
        terms, _ = self._terms(asked, remedies)
        session.data.requests_left_alone = terms.left_alone
        if not self._trying and "own-request" not in remedies:
            store_terms(session, terms)
            if terms.left_alone and asked.options.purpose == "step":
                session.warn(_LEFT_ALONE.fill(route=asked.route))

    def plan(self, asked: Asked, last_round: bool) -> Plan:
        session = self._session
        options = asked.options
        remedies = self._remedies(asked)
        terms, own_tools = self._terms(asked, remedies)
        if last_round and terms.tools is None:
            own_tools = ()  # Some servers ignore a ban on calls.
        rows = self._rows(terms, remedies)
        messages = session.history.messages if rows is None else [row.message for row in rows]
        request = session.rewrite(
            Request(
                asked.route,
                tuple(messages),
                (*asked.tools, *own_tools),
                frozenset() if last_round else options.allowed_tools,
                options.purpose,
                options.signs_reasoning,
                options.wants_json,
                self._limit_for_plugins(asked, terms),
                options.cache_seconds,
                options.max_tokens,
            )
        )
        if rows is not None:
            rows = after_plugins(session, rows, request.messages)
            edited = rows
            rows = with_injected_text_merged(rows) if "merge" in remedies else rows
            rows = without_our_reasoning(rows) if "no-reasoning" in remedies else rows
            rows = self._fitted(rows, asked.route)
            if rows is not edited:
                request = replace(request, messages=tuple(row.message for row in rows))
        taken = {tool.name for tool in asked.tools}
        ours = {tool.name for tool in own_tools}
        if asked.tools and options.offers_plugin_tools:
            # The model may remember a tool that is no longer offered, and the client has none such.
            ours |= {tool.name for plugin in self._host.plugins for tool in plugin.spec.tools}
        return Plan(request, rows, frozenset(ours - taken), terms)

    def retry(self, asked: Asked, plan: Plan, error: ProviderError) -> bool:
        """Whether to plan the request again, after `error`."""
        session = self._session
        wanted = session.refused(plan.request, error)
        if self.retries >= MAX_RETRIES or session.inbox.stop:
            return False
        if wanted and error.kind in way_back.OF_THE_MESSAGES:
            # The plugin can do nothing while requests are left alone.
            self._take_up("take-over", asked, plan, error)
        if not (wanted or self._shrink(asked, plan, error) or self._remedy(asked, plan, error)):
            return False
        self.retries += 1
        return True

    def accepted(self, asked: Asked, plan: Plan) -> None:
        """The provider has taken `plan`, so what it took to get there is kept."""
        session = self._session
        if not self._trying:
            if not self._worked:
                way_back.forget_slip(self._host, self._setup(asked))
            return
        last = list(self._trying)[-1]
        session.warn(way_back.TOLD[last].fill(route=asked.route))
        # What was tried before the last remedy did not help.
        way_back.remember(self._host, self._setup(asked), session, last, self._cause, self.retries)
        terms = plan.terms
        if last == "own-request":  # That holds for this response, or for the route.
            terms = replace(terms, left_alone=stored_terms(session).left_alone)
        store_terms(session, terms)
        self._worked |= self._trying
        self._trying = {}

    def _limit_for_plugins(self, asked: Asked, terms: Terms) -> int | None:
        if not asked.options.fits_window:
            return None
        if terms.tools is not None and holds_signed_thinking(self._session, terms.thinking_from):
            # What was signed must be sent as it was. A client that drops the tools drops it too.
            return None if asked.tools else self._size_limit or fitting.ANY_SIZE
        if self._size_limit is not None:
            return self._size_limit if self.retries < MAX_RETRIES else 0
        return fitting.first_limit(self._session.model_info(asked.route))

    def _fitted(self, rows: list[Outgoing], route: Route) -> list[Outgoing]:
        """Text is cut only after a refusal, and only where the plugins have not made room."""
        limit = self._size_limit
        if limit is None:
            return rows
        if self.quoted:
            rows = pasting.shortened(self._session, route, rows, self.quoted, limit)
        if self.retries == 1 and fitting.size_of(rows) < self._refused_size:
            return rows
        clipped = fitting.clipped_to(rows, limit)
        if clipped != rows:
            self._session.warn(_CLIPPED.fill(route=route))
        return clipped

    def _shrink(self, asked: Asked, plan: Plan, error: ProviderError) -> bool:
        if error.kind != "size" or not asked.options.fits_window or plan.rows is None:
            return False
        self._refused_size = fitting.size_of(plan.rows)
        self._size_limit = fitting.smaller_limit(plan.rows, error)
        return True

    def _remedy(self, asked: Asked, plan: Plan, error: ProviderError) -> bool:
        """Take up the next remedy that would change the request. False if there is none."""
        if "own-request" in self._trying:
            return False
        candidates = way_back.remedies_for(error, self._remedies(asked), self.retries)
        return any(self._take_up(remedy, asked, plan, error) for remedy in candidates)

    def _take_up(self, remedy: Remedy, asked: Asked, plan: Plan, error: ProviderError) -> bool:
        trial = self._remedies(asked) | {remedy: self._session.history.next_seq}
        if not self._would_help(remedy, asked, plan, error, trial):
            return False
        self._trying[remedy] = trial[remedy]
        self._cause = error.kind
        return True

    def _would_help(
        self,
        remedy: Remedy,
        asked: Asked,
        plan: Plan,
        error: ProviderError,
        trial: dict[Remedy, int],
    ) -> bool:
        if remedy == "take-over":
            return plan.terms.left_alone and "own-request" not in trial and bool(asked.tools)
        if remedy == "merge":
            return any(message.plugin for message in plan.request.messages)
        if remedy == "no-reasoning":
            return without_our_reasoning(plan.outgoing) != plan.outgoing
        if remedy == "no-tools":
            return any(tool.name in plan.own_tools for tool in plan.request.tools)
        terms, _ = self._terms(asked, trial)
        rows = View(self._session, self._sent, terms, "reasoning-back" in trial).rows()
        if remedy != "own-request":
            now = View(self._session, self._sent, plan.terms, False).rows()
            return _gist(rows) != _gist(now)
        if self._session.has_required_plugin:
            return False
        sent = plan.outgoing
        if error.kind == "filter":  # No filter objects to the plugins' tools.
            return _gist(rows) != _gist(sent)
        if error.kind == "size":
            added = sum(len(repr(tool)) for tool in plan.request.tools if tool not in asked.tools)
            return fitting.size_of(rows) < fitting.size_of(sent) + added
        return plan.request.tools != asked.tools or _gist(rows) != _gist(sent)

    def _setup(self, asked: Asked) -> Hashable:
        return asked.route, asked.options.setup, tuple(tool.name for tool in asked.tools)

    def _remedies(self, asked: Asked) -> dict[Remedy, int]:
        known = way_back.remembered(self._host, self._setup(asked), self._session)
        return dict.fromkeys(known, self._first_seq) | self._worked | self._trying

    def _terms(
        self, asked: Asked, remedies: dict[Remedy, int]
    ) -> tuple[Terms, tuple[ToolSchema, ...]]:
        """The terms with `remedies` applied, and the plugins' tools to offer."""
        session = self._session
        options = asked.options
        offers = options.offers_plugin_tools and "no-tools" not in remedies
        tools = plugin_tools(session, asked.tools) if offers else ()
        binds = options.thinks and session.binds_history(asked.route)
        opted_in = session.settings.values[CORE].change_signed_requests
        leave_alone = options.leaves_signed_alone and not opted_in
        terms = terms_for_step(session, tools, binds, leave_alone)
        if "own-request" in remedies and not session.has_required_plugin:
            return self._own_terms(terms, remedies["own-request"]), ()
        if "take-over" in remedies:
            terms = Terms(tools, False, remedies["take-over"], terms.hidden_from)
        if "no-thinking" in remedies:
            terms = replace(terms, thinking_from=remedies["no-thinking"])
        if "no-hidden" in remedies:
            terms = replace(terms, hidden_from=remedies["no-hidden"])
        if "no-tools" in remedies and terms.tools:
            terms = replace(terms, tools=())
        if terms.tools is not None and asked.tools:
            taken = {tool.name for tool in asked.tools}
            tools = tuple(tool for tool in terms.tools if tool.name not in taken)
        return terms, tools

    def _own_terms(self, terms: Terms, first_seq: int) -> Terms:
        """Thinking that was signed together with our changes cannot be sent without them."""
        if terms.tools is None:
            return Terms(None, True, terms.thinking_from, first_seq)
        is_tied = "own-request" in self._trying and not stored_terms(self._session).left_alone
        return Terms((), True, first_seq if is_tied else terms.thinking_from, first_seq)

    def _rows(self, terms: Terms, remedies: dict[Remedy, int]) -> list[Outgoing] | None:
        is_plain = not (terms.left_alone or terms.thinking_from or remedies)
        if self._sent is None and is_plain:
            return None
        return View(self._session, self._sent, terms, "reasoning-back" in remedies).rows()


def _gist(rows: Sequence[Outgoing]) -> list[object]:
    """What would be sent for each row."""
    return [row.entry if row.unchanged else row.message for row in rows]
