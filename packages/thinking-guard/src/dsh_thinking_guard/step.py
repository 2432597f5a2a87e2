"""What the stages of one reply share."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TypeAlias

from dsh_core import Context, Json, Reasoning, Request
from dsh_thinking_guard.echoes import Echoes
from dsh_thinking_guard.repairs import Repair, describe
from dsh_thinking_guard.settings import GuardSettings

_RECENT_MESSAGES = 100


@dataclass
class GuardState:
    openerless_routes: list[str] = field(default_factory=list)
    """Routes whose chat template opens the thought, so that only its closer arrives."""
    repairs: dict[str, int] = field(default_factory=dict)
    """How many replies needed each kind of repair."""


GuardContext: TypeAlias = Context[GuardSettings, GuardState]


class Step:
    def __init__(self, ctx: GuardContext, request: Request) -> None:
        self.settings = ctx.settings
        self.overflowed = False
        """A stage held too much, so the rest of the reply passes and no call is restored."""
        self._ctx = ctx
        self._request = request
        self._reported: set[Repair] = set()

    @cached_property
    def signed(self) -> bool:
        """Whether this reply's reasoning is expected to be signed, and so must stay as it is."""
        route = self._request.route
        return self._request.signs_reasoning or any(
            isinstance(block, Reasoning) and block.signature
            for message in self._request.messages[-_RECENT_MESSAGES:]
            if (message.source or {}).get("provider", route.provider) == route.provider
            and (message.source or {}).get("model", route.model) == route.model
            for block in message.content
        )

    @property
    def omits_opener(self) -> bool:
        return str(self._request.route) in self._ctx.state.openerless_routes

    def learn_opener(self, omitted: bool) -> None:
        route, state = str(self._request.route), self._ctx.state
        others = [known for known in state.openerless_routes if known != route]
        state.openerless_routes = [*others, route] if omitted else others

    @cached_property
    def restorable_tools(self) -> dict[str, Json]:
        """The schemas of each tool's parameters, by the tool's name."""
        allowed, excluded = self._request.allowed_tools, self.settings.exclude_tools
        return {
            tool.name: schemas
            if isinstance(schemas := tool.parameters.get("properties"), dict)
            else {}
            for tool in self._request.tools
            if (allowed is None or tool.name in allowed)
            and not (excluded and any(fnmatchcase(tool.name, pattern) for pattern in excluded))
        }

    def was_given(self, markup: str) -> bool:
        echoes: Echoes = self._ctx.cache.setdefault("echoes", Echoes())
        return echoes.holds(self._request.messages, markup)

    def report(self, repair: Repair, count: int = 1) -> None:
        """Each kind is reported once in a reply."""
        if repair not in self._reported:
            self._reported.add(repair)
            ctx, applied = self._ctx, not self.settings.report_only
            ctx.state.repairs[repair] = ctx.state.repairs.get(repair, 0) + 1
            words = describe(repair, count, ctx.language, applied)
            ctx.report("repair", words, repair=repair, applied=applied)
