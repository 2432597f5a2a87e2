"""Saves and shows the reasoning of a turn that would end without an answer."""

import re
from pathlib import Path

from dsh_core import History, Reply, Show
from dsh_longtask_guard import texts
from dsh_longtask_guard.shelf import write_entry
from dsh_longtask_guard.state import GuardContext

_NO_ANSWER = ("text", "reasoning", "redacted_thinking")
_SENTENCE_END = re.compile(r"\n|[.!?] |[。！？]")
_FENCE = re.compile(r"^ {0,3}```", re.MULTILINE)


def rescue(ctx: GuardContext, reply: Reply) -> list[Show]:
    settings, finish = ctx.settings, reply.finish
    if reply.continuing or _answers(reply, settings.min_text_chars):
        return []
    if not (reasoning := _unanswered_reasoning(ctx.session, reply)):
        return []
    ctx.state.empty_turns += 1
    if not settings.capture_reasoning:
        return []
    long = len(reasoning) >= settings.min_reasoning_chars
    path = _save(ctx, reasoning) if long and ctx.files.on_disk else None
    # Someone who pressed stop does not want more text.
    shown = settings.append_summary and finish.kind != "aborted"
    if path or shown:
        ctx.state.rescues += 1
        rescued = texts.RESCUED.say(ctx.language)
        ctx.report("rescue", rescued, brief=True, path=path and str(path), size=len(reasoning))
    return [Show(_note(ctx, reasoning, path, finish.kind))] if shown else []


def _answers(reply: Reply, min_chars: int) -> bool:
    """With text, a call that will run, or something else, such as an image."""
    if len(reply.text.strip()) >= min_chars:
        return True
    if reply.finish.failed or reply.finish.kind == "max-tokens":
        return False  # The turn ends here, whatever calls the reply had begun.
    return any(block.type not in _NO_ANSWER for block in reply.content)


def _unanswered_reasoning(history: History, reply: Reply) -> str:
    """With that of the replies that were continued: the conclusion may be in the first of them."""
    thoughts = [reply.reasoning]
    for event in reversed(history.events):
        message = event.message
        if event.type == "turn/start":
            break
        if message is None or message.plugin:
            continue
        if message.role != "assistant" or message.tool_calls or message.text.strip():
            break
        thoughts.append(message.reasoning)
    return "\n\n".join(dict.fromkeys(text for text in reversed(thoughts) if text.strip()))


def _save(ctx: GuardContext, reasoning: str) -> Path | None:
    folder = ctx.settings.reasoning_dir or str(ctx.files.folder(None) / "reasoning")
    turn = ctx.session.turn
    try:
        entry = write_entry(ctx, folder, f"turn-{turn}-{{}}.md", reasoning, f"turn {turn}")
    except OSError as error:
        place, reason = ctx.files.folder(folder), error.strerror or error
        ctx.report("warning", texts.RESCUE_FAILED.say(ctx.language, folder=place, reason=reason))
        return None
    ctx.records.append("reasoning", entry)
    return Path(entry["path"])


def _note(ctx: GuardContext, reasoning: str, path: Path | None, finish: str) -> str:
    """The path comes first, where a code fence left open in the excerpt cannot swallow it."""
    language, whole = ctx.language, reasoning.strip()
    heading = [texts.CUT_SHORT.get(finish, texts.NO_ANSWER).say(language)]
    excerpt = whole
    if path:
        heading.append(texts.SAVED_AT.say(language, size=len(reasoning), path=path))
        excerpt = _ending(whole, ctx.settings.summary_excerpt_chars)
    if excerpt:
        follows = texts.WHOLE_FOLLOWS if excerpt == whole else texts.END_FOLLOWS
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
