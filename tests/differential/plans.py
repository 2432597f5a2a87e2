"""What one run does, drawn from a seed. A plan's `repr` can be pasted into a test."""

import random
from dataclasses import dataclass, field, replace

from .routes import ROUTES

HABITS = {
    "named": 0.3,  # Each conversation has a session name, which its subagents use too.
    "one_name": 0.25,  # Every conversation has the same one.
    "notes": 0.2,  # Each request ends with a note that the next one lacks.
    "clock": 0.15,  # The system prompt tells the time, which changes with every step.
    "slides": 0.2,  # The oldest exchanges drop out, a few at a time.
    "prunes": 0.25,  # Old results give way to a placeholder.
    "drops_reasoning": 0.3,
    "marks_cache": 0.3,  # All four of Anthropic's cache markers are in use.
    "claude_code": 0.25,  # Its headers, and its recovery from a refused signature.
    "strict_tools": 0.1,
    "at_tool_cap": 0.08,
}
"""Each with the share of plans that have it."""
EVENTS = (
    "outage",  # The provider fails once, before or within its reply.
    "late_outage",  # It fails in the next hidden round.
    "regenerate",  # The client throws a reply away and asks again.
    "rewind",  # The user goes back a few exchanges.
    "edit",  # The user changes the first message, and keeps the rest.
    "compact",
    "subagent",
    "new_key",
    "new_day",  # The date in the system prompt changes.
    "new_tool",
    "count_tokens",
    "restart",
    "lose_store",
    "join",  # Until now, the client went straight to the provider.
)
QUIRKS = (
    "call_as_text",
    "think_tags",
    "only_thought",
    "cut_short",
    "two_calls",
    "search",
    "read_back",
    "search_and_read",
)
SUMMARY_FORMS = (
    "with_tools",  # As Claude Code: the usual request, with a demand in its last message.
    "without_tools",  # As Codex.
    "pasted",  # As opencode and pi: the history as the text of one message.
    "on_demand",  # Anthropic's `compaction` parameter, or OpenAI's `compaction_trigger`.
    "elsewhere",  # Written without this provider.
)


@dataclass(frozen=True)
class Plan:
    route: str
    stream: bool = False
    parts: int = 24
    """How many files each user's task reads."""
    part_chars: int = 2400
    """The plugins' thresholds scale with this, and have their defaults at 10,000."""
    window_parts: int | None = None
    """How many parts would fill the provider's window."""
    second_user: str | None = None
    """All that tells a second user from the first at the start: `key` or `system`."""
    habits: tuple[str, ...] = ()
    summary_form: str = "pasted"
    kept: int = 0
    """The exchanges that a compaction keeps."""
    events: dict[int, str] = field(default_factory=dict)
    """What happens to each user after that many parts."""
    quirks: dict[int, str] = field(default_factory=dict)
    """What the model does after that many parts."""
    relays_summaries: bool = False
    changes_signed: bool = False

    @property
    def window(self):
        return self.window_parts and self.window_parts * self.part_chars // 4

    @property
    def rules(self):
        rules = ROUTES[self.route].rules | {"window": self.window, "caches": True}
        rules["all_strict"] = "strict_tools" in self.habits
        if "at_tool_cap" in self.habits:
            rules["tool_cap"] = 2
        return rules

    @property
    def settings(self):
        settings = {"core": {"changeSignedRequests": self.changes_signed}}
        if self.part_chars < 10_000:
            early = {"externalizeAtChars": 4 * self.part_chars, "keepRecentMessages": 12}
            settings["longtask-guard"] = early
        if self.relays_summaries:
            settings["reasoning-summary"] = {"models": [{"provider": "*", "model": "*"}]}
        return settings


def draw(seed, client, routes):
    """A plan on one of `routes`, with only the habits and events that `client` can have."""
    chance = random.Random(seed)
    parts = chance.choice([20, 30, 45, 70])
    habits = [habit for habit, share in HABITS.items() if chance.random() < share]
    events = {at: chance.choice(EVENTS) for at in range(1, parts) if chance.random() < 0.2}
    quirks = {at: chance.choice(QUIRKS) for at in range(parts) if chance.random() < 0.35}
    plan = Plan(
        route=chance.choice(routes),
        stream=chance.random() < 0.5,
        parts=parts,
        part_chars=chance.choice([2400, 2400, 2400, 10_000]),
        window_parts=chance.choice([None, 20, 28]),
        second_user=chance.choice([None, "key", "system"]),
        habits=tuple(habit for habit in habits if habit in client.habits),
        summary_form=chance.choice(SUMMARY_FORMS),
        kept=chance.choice([0, 0, 1, 3]),
        events={at: event for at, event in events.items() if event in client.events},
        quirks={at: quirk for at, quirk in quirks.items() if quirk in client.quirks},
        relays_summaries=chance.random() < 0.25,
        changes_signed=chance.random() < 0.5,
    )
    return _lawful(plan)


def _lawful(plan):
    """Take out what the plan's provider would refuse from any client."""
    route = ROUTES[plan.route]
    barred = set()
    if route.has("needs_reasoning"):
        barred |= {"drops_reasoning"}
    if route.has("alternation"):
        barred |= {"notes", "with_tools", "without_tools"}
    if route.protocol == "openai":
        barred |= {"marks_cache", "claude_code", "on_demand", "count_tokens"}
    elif route.protocol == "responses":
        barred |= {"marks_cache", "claude_code"}
    else:
        barred |= {"strict_tools", "at_tool_cap"}
    return replace(
        plan,
        habits=tuple(habit for habit in plan.habits if habit not in barred),
        events={at: event for at, event in plan.events.items() if event not in barred},
        summary_form="pasted" if plan.summary_form in barred else plan.summary_form,
    )
