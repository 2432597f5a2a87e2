"""Saves and shows the reasoning of a turn that would end without an answer."""

import re
from pathlib import Path

from dsh_core import History, Reply, Show, Words
from dsh_longtask_guard.keep_going.inputs import is_blank
from dsh_longtask_guard.keep_going.runs import without_run
from dsh_longtask_guard.shelf import write_entry
from dsh_longtask_guard.state import GuardContext

_SENTENCE_END = re.compile(r"\n|[.!?] |[。！？]")
_FENCE = re.compile(r"^ {0,3}```", re.MULTILINE)

_RESCUED = Words("reasoning rescued", "已救回推理")
_RESCUE_FAILED = Words(
    "reasoning not saved: {folder}: {reason}",
    "推理未能保存：{folder}：{reason}",
)
_NO_ANSWER = Words("⚠️ The model stopped without an answer.", "⚠️ 模型没有给出正文就停止了。")
_CUT_SHORT = {
    "max-tokens": Words(
        "⚠️ The model reached its token limit before it answered.",
        "⚠️ 模型在给出正文前达到了 token 上限。",
    ),
    "error": Words("⚠️ The reply failed before it held an answer.", "⚠️ 回复在给出正文前出错了。"),
}
_SAVED_AT = Words(
    "All {size:,} characters of its reasoning are in `{path}`.",
    "完整推理（{size:,} 字符）已保存到 `{path}`。",
)
_SAVED = Words(
    "All {size:,} characters of its reasoning are saved with the session.",
    "完整推理（{size:,} 字符）已随会话保存。",
)
_WHOLE_FOLLOWS = Words("It reasoned:", "推理内容：")
_END_FOLLOWS = Words("It ends:", "结尾如下：")


def rescue(ctx: GuardContext, reply: Reply, *, may_show: bool) -> Show | None:
    settings, finish = ctx.settings, reply.finish
    if not (reasoning := _unanswered_reasoning(ctx.session, reply)):
        return None
    ctx.state.empty_turns += 1
    if not settings.capture_reasoning:
        return None
    long = len(reasoning) >= settings.min_reasoning_chars
    path = _save(ctx, reasoning) if long and ctx.files.on_disk else None
    # Someone who pressed stop does not want more text.
    shown = may_show and settings.append_summary and finish.kind != "aborted"
    if path or shown:
        ctx.state.rescues += 1
        ctx.report(
            "rescue", _RESCUED.fill(), brief=True, path=path and str(path), size=len(reasoning)
        )
    return Show(_note(ctx, reasoning, path, finish.kind)) if shown else None


def _unanswered_reasoning(history: History, reply: Reply) -> str:
    """With that of the replies that were continued: the conclusion may be in the first of them."""
    thoughts = [reply.reasoning]
    for event in reversed(history.events):
        message = event.message
        if event.type == "turn/start":
            break
        if message is None or message.plugin:
            continue
        if message.role != "assistant" or message.tool_calls or not is_blank(message.text):
            break
        thoughts.append(message.reasoning)
    was_cut = not reply.finish.complete
    kept = (without_run(text, was_cut) for text in reversed(thoughts) if text.strip())
    return "\n\n".join(dict.fromkeys(kept))


def _save(ctx: GuardContext, reasoning: str) -> Path | None:
    folder = ctx.settings.reasoning_dir or str(ctx.files.folder(None) / "reasoning")
    turn = ctx.session.turn
    try:
        entry = write_entry(ctx, folder, f"turn-{turn}-{{}}.md", reasoning, f"turn {turn}")
    except OSError as error:
        place, reason = ctx.files.folder(folder), error.strerror or error
        ctx.report("warning", _RESCUE_FAILED.fill(folder=place, reason=reason))
        return None
    ctx.records.append("reasoning", entry)
    return Path(entry["path"])


def _note(ctx: GuardContext, reasoning: str, path: Path | None, finish: str) -> str:
    """The path comes first, where a code fence left open in the excerpt cannot swallow it."""
    language, whole = ctx.language, reasoning.strip()
    heading = [_CUT_SHORT.get(finish, _NO_ANSWER).say(language)]
    excerpt = whole
    if path:
        saved = _SAVED_AT if ctx.files.is_local else _SAVED
        heading.append(saved.say(language, size=len(reasoning), path=path))
        excerpt = _ending(whole, ctx.settings.summary_excerpt_chars)
    if excerpt:
        follows = _WHOLE_FOLLOWS if excerpt == whole else _END_FOLLOWS
        heading.append(follows.say(language))
    return f"{' '.join(heading)}\n\n{excerpt}".rstrip()


def _ending(text: str, limit: int) -> str:
    """At most `limit` characters of the end, from the start of a sentence if one is near."""
    if len(text) <= limit:
        return text
    start = len(text) - limit
    if boundary := _SENTENCE_END.search(text, start, start + limit // 4):
        start = boundary.end()
    inside_code = limit and len(_FENCE.findall(text, 0, start)) % 2
    return f"```\n{text[start:]}" if inside_code else text[start:].lstrip()
