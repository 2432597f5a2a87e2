"""What the stages of one reply share."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TypeAlias

from dsh_core import Context, Json, Reasoning, Request
from dsh_thinking_guard.copies import Originals
from dsh_thinking_guard.repairs import Repair, describe, total_of_calls
from dsh_thinking_guard.settings import GuardSettings

_RECENT_MESSAGES = 100


@dataclass
class GuardState:
    openerless_routes: list[str] = field(default_factory=list)
    """Routes whose chat template opens the thought, so that only its closer arrives."""
    wanted_closers: dict[str, str] = field(default_factory=dict)
    """By route whose model wants its thinking back in tags, the closer that it writes."""
    repairs: dict[str, int] = field(default_factory=dict)
    """How many replies needed each kind of repair."""
    lost_a_call: bool = False
    """The reply that is ending had a call with no name."""
    tries: int = 0
    """How often in a row the model has been asked to make a broken call again."""


GuardContext: TypeAlias = Context[GuardSettings, GuardState]


class Step:
    def __init__(self, ctx: GuardContext, request: Request) -> None:
        self.settings = ctx.settings
        self.state = ctx.state
        self.in_dsh = ctx.frontend == "dsh"
        self.request = request
        self.tools: dict[str, Json] = {tool.name: tool.parameters for tool in request.tools}
        self.overflowed = False
        """A stage held too much, so the rest of the reply passes and no call is restored."""
        self._ctx = ctx
        self._reported: set[Repair] = set()

    @cached_property
    def signed(self) -> bool:
        """Whether this reply's reasoning is expected to be signed, and so must stay as it is."""
        route = self.request.route
        return self.request.signs_reasoning or any(
            isinstance(block, Reasoning) and block.signature
            for message in self.request.messages[-_RECENT_MESSAGES:]
            if message.route in (None, route)
            for block in message.content
        )

    @property
    def omits_opener(self) -> bool:
        return str(self.request.route) in self._ctx.state.openerless_routes

    def learn_opener(self, omitted: bool) -> None:
        route, state = str(self.request.route), self._ctx.state
        others = [known for known in state.openerless_routes if known != route]
        state.openerless_routes = [*others, route] if omitted else others

    def learn_closer(self, closer: str) -> None:
        """MiniMax's guide says that it loses its chain of reasoning without the tags."""
        route = str(self.request.route)
        if "minimax" in route.lower() and closer.startswith("</"):
            self._ctx.state.wanted_closers.setdefault(route, closer)

    def may_call(self, tool: str) -> bool:
        allowed = self.request.allowed_tools
        return tool in self.tools and (allowed is None or tool in allowed)

    def may_restore(self, tool: str) -> bool:
        is_excluded = any(fnmatchcase(tool, pattern) for pattern in self.settings.exclude_tools)
        return self.may_call(tool) and not is_excluded

    def was_shown(self, marker: str) -> bool:
        """Whether the model has been given text with this marker, which it could copy."""
        return self._originals.mention(self.request, marker)

    def is_copy(self, markup: str) -> bool:
        return self._originals.hold(self.request, markup)

    @property
    def _originals(self) -> Originals:
        originals: Originals = self._ctx.cache.setdefault("originals", Originals())
        return originals

    def report(self, repair: Repair, count: int = 1) -> None:
        """Each kind is reported once in a reply."""
        if repair not in self._reported:
            self._reported.add(repair)
            report_repair(self._ctx, repair, count)


def report_repair(ctx: GuardContext, repair: Repair, count: int = 1) -> None:
    applied = not ctx.settings.report_only
    ctx.state.repairs[repair] = ctx.state.repairs.get(repair, 0) + 1
    sums = {"count": count, "total": total_of_calls(applied)} if repair == "call" else {}
    ctx.report("repair", describe(repair, count, applied), repair=repair, applied=applied, **sums)
