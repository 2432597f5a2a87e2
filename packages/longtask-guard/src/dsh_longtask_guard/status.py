"""A session's figures, for `longtask_status`, `replay` and the panel."""

from collections.abc import Iterator

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from dsh_core import Bill, Finding, Json, Tool, dump_json
from dsh_longtask_guard import texts
from dsh_longtask_guard.settings import GuardSettings
from dsh_longtask_guard.shelf import timestamp
from dsh_longtask_guard.state import GuardContext

_LONG_CHARS = 200_000
_LIMITS = ("keep_recent_messages", "min_message_chars", "cooldown_messages")
_WORTHWHILE_SHARE = 0.8
"""A long session that costs more than this, of its bill without plugins, may be held back."""


class NoArguments(BaseModel):
    pass


def review(ctx: GuardContext) -> Iterator[Finding]:
    if ctx.state.last_length:
        yield _savings(ctx, ctx.bill)
    if ctx.state.empty_turns:
        yield _rescues(ctx)


def status(ctx: GuardContext, _: NoArguments) -> str:
    settings = ctx.settings
    state = ctx.state
    language = ctx.language
    bill = ctx.bill
    switch = texts.SWITCH[settings.enabled].say(language)
    lines = [texts.STATUS.say(language, switch=switch, size=state.last_size)]
    lines += [bill.verdict(language), *bill.caveats(language), _savings(ctx, bill).text]
    if state.batches:
        time = timestamp(state.last_batch_time)
        lines.append(texts.LAST_BATCH.say(language, count=state.last_batch_size, time=time))
    lines.append(_rescues(ctx).text)
    for entry in ctx.records.read("reasoning")[-1:]:
        time = timestamp(entry["time"])
        lines.append(texts.LAST_RESCUE.say(language, path=entry["path"], time=time))
    lines.append(texts.SETTINGS_TITLE.say(language))
    for name, value in settings.model_dump(mode="json").items():
        shown = (
            ctx.files.folder(value)
            if name.endswith("_dir") and value
            else dump_json(value).decode()
        )
        lines.append(f"  {to_camel(name)}: {shown}")
    return "\n".join(lines)


def _savings(ctx: GuardContext, bill: Bill) -> Finding:
    """The cost is left out of the text: a replay and the panel show the whole bill beside it."""
    state = ctx.state
    messages = len({stub["message"] for stub in ctx.records.read("archive") if stub["text"]})
    text = texts.SAVINGS.say(
        ctx.language, messages=messages, batches=state.batches, now=state.last_saving
    )
    if state.obstacle:
        text += f" {texts.OBSTACLES[state.obstacle].say(ctx.language)}"
    data = {
        "messages": messages,
        "batches": state.batches,
        "savedTokens": bill.removed_tokens,
        "cacheBreaks": bill.cache_breaks,
        "netCost": bill.share,
    }
    suggested = _lower_limits(ctx, bill.share)
    return Finding(texts.SAVINGS_TITLE.say(ctx.language), text, data, suggested)


def _lower_limits(ctx: GuardContext, share: float) -> Json:
    """The defaults, for limits that were raised so far that a long session saved little."""
    defaults = GuardSettings()
    state = ctx.state
    long = state.last_size >= _LONG_CHARS
    if not long or state.obstacle or share <= _WORTHWHILE_SHARE:
        return {}
    raised = (name for name in _LIMITS if getattr(ctx.settings, name) > getattr(defaults, name))
    lowered = {to_camel(name): getattr(defaults, name) for name in raised}
    if ctx.settings.externalize_at_chars and not state.batches:
        lowered["externalizeAtChars"] = _LONG_CHARS // 2
    return lowered


def _rescues(ctx: GuardContext) -> Finding:
    data = {"turns": ctx.state.empty_turns, "rescues": ctx.state.rescues}
    return Finding(
        texts.RESCUES_TITLE.say(ctx.language),
        texts.RESCUES.say(ctx.language, **data),
        data,
        {} if ctx.settings.capture_reasoning else {"captureReasoning": True},
    )


TOOL = Tool(
    "longtask_status",
    "Show what archiving has saved, and its settings.",
    NoArguments,
    status,
    read_only=True,
)
