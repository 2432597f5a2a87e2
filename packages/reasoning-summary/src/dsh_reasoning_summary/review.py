"""The verdict on a session: what the plugin did, and which other routes would gain from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from dsh_core import Context, Finding, Route, Words
from dsh_reasoning_summary.relay import is_reasoning_only
from dsh_reasoning_summary.settings import SummarySettings
from dsh_reasoning_summary.state import State

MIN_SILENT_STEPS = 5
_COUNTED = ("complete", "partial", "missing", "continued", "spins")
_DONE_TITLE = Words("Action summaries", "行动摘要")
_DONE = Words(
    "Complete: {complete}, partial: {partial}, missing: {missing}. "
    "Replies continued: {continued}. Spins: {spins}.",
    "完整 {complete} 条，不完整 {partial} 条，缺失 {missing} 条。"
    "续写 {continued} 次，空转 {spins} 次。",
)
_GAIN_TITLE = Words("{route} would gain from summaries", "{route} 适合启用行动摘要")
_GAIN = Words(
    "Tool steps that left no readable reasoning or text: {silent} of {steps}. "
    "Replies that held only reasoning: {stalled}.",
    "{steps} 个工具步骤中有 {silent} 个没有留下可读的推理或文字。只有推理的回复：{stalled} 条。",
)


def review(ctx: Context[SummarySettings, State]) -> Iterator[Finding]:
    language = ctx.language
    if ctx.state.counts:
        counts = dict.fromkeys(_COUNTED, 0) | ctx.state.counts
        yield Finding(_DONE_TITLE.say(language), _DONE.say(language, **counts), counts)
    gaining = {
        route: {key: tally[key] for key in ("steps", "silent", "stalled")}
        for route, tally in _tally(ctx).items()
        if not ctx.settings.selects(route) and _would_gain(tally)
    }
    # A list setting is replaced whole, so each suggestion names every route.
    models = [pattern.model_dump() for pattern in ctx.settings.models]
    models += [{"provider": route.provider, "model": route.model} for route in gaining]
    for route, data in gaining.items():
        title = _GAIN_TITLE.say(language, route=route)
        yield Finding(title, _GAIN.say(language, **data), data, {"models": models})


def _would_gain(tally: Counter[str]) -> bool:
    return tally["stalled"] > 0 or tally["silent"] >= max(MIN_SILENT_STEPS, tally["steps"] / 2)


def _tally(ctx: Context[SummarySettings, State]) -> dict[Route, Counter[str]]:
    tallies: dict[Route, Counter[str]] = defaultdict(Counter)
    for event in ctx.session.events:
        message = event.message
        if message and message.role == "assistant" and (route := message.route or ctx.route):
            tally = tallies[route]
            if message.tool_calls:
                tally["steps"] += 1
                tally["silent"] += not (message.text.strip() or message.reasoning.strip())
            else:
                tally["stalled"] += is_reasoning_only(message)
    return {route: tally for route, tally in tallies.items() if route.provider and route.model}
