"""A session's faults, and the opt-in rules that its replies would have used."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from dsh_core import Finding, Message, Words
from dsh_thinking_guard.repairs import NAMES
from dsh_thinking_guard.sentences import rewrite_opener, strip_filler
from dsh_thinking_guard.stages.dedupe import is_preamble
from dsh_thinking_guard.stages.seam import runs_on
from dsh_thinking_guard.stages.wrap import muses
from dsh_thinking_guard.step import GuardContext

_SAMPLE = 500
_FAULTS = Words("Replies that needed repair", "需要修复的回复")
_WORTH_TRYING = Words("A rule worth trying: {key}", "值得一试的规则：{key}")
_WOULD_CHANGE = Words(
    "{n} of the last {total} replies {sign}.", "最近 {total} 条回复中有 {n} 条{sign}。"
)


class _OptIn(NamedTuple):
    field: str
    key: str
    applies: Callable[[Message], bool]
    share: float
    """Of the replies, before the rule is suggested."""
    sign: Words


def _repeats(reply: Message) -> bool:
    thought, text = reply.reasoning.strip(), reply.text.lstrip()
    return text.startswith(thought) and is_preamble(thought, text[len(thought) :])


def _opens_idly(reply: Message) -> bool:
    start = reply.reasoning[:100].lstrip()
    signed = any(getattr(block, "signature", None) for block in reply.content)
    return not signed and rewrite_opener(strip_filler(start)) != start


_OPT_INS = (
    _OptIn(
        "dedupe_text",
        "dedupeText",
        _repeats,
        0.02,
        Words("repeat their reasoning before the answer", "在答复前复述了思考"),
    ),
    _OptIn(
        "wrap_thinking",
        "wrapThinking",
        lambda reply: bool(reply.tool_calls) and not reply.reasoning and muses(reply.text),
        0.3,
        Words("think aloud before a call", "在工具调用前把思考写进了正文"),
    ),
    _OptIn(
        "seam_repair",
        "seamRepair",
        lambda reply: bool(reply.tool_calls) and runs_on(reply.reasoning, reply.text),
        0.05,
        Words("break off a thought and finish it in the text", "的思考中途断开并在正文中继续"),
    ),
    _OptIn(
        "letme_rewrite",
        "letmeRewrite",
        _opens_idly,
        0.3,
        Words('start their reasoning with a filler or "Let me"', "的思考以语气词或“让我”开头"),
    ),
)


def review(ctx: GuardContext) -> Iterator[Finding]:
    language = ctx.language
    if repairs := ctx.state.repairs:
        counts = [f"{NAMES[kind].say(language)}: {count}" for kind, count in repairs.items()]
        suggest = {"reportOnly": False} if ctx.settings.report_only else {}
        yield Finding(_FAULTS.say(language), "; ".join(counts), {"repairs": repairs}, suggest)
    messages = (event.message for event in reversed(ctx.session.events))
    replies = list(islice((m for m in messages if m and m.role == "assistant"), _SAMPLE))
    for rule in _OPT_INS:
        count = 0 if getattr(ctx.settings, rule.field) is True else sum(map(rule.applies, replies))
        if count >= max(2, rule.share * len(replies)):
            sign = rule.sign.say(language)
            yield Finding(
                _WORTH_TRYING.say(language, key=rule.key),
                _WOULD_CHANGE.say(language, n=count, total=len(replies), sign=sign),
                {"replies": count},
                {rule.key: True},
            )
