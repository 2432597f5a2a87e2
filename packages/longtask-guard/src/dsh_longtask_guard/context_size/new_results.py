"""Decides which results are trimmed. That is done before the first send, so it breaks no cache."""

import re
from collections.abc import Iterator, Sequence

from dsh_core import Message
from dsh_longtask_guard import texts
from dsh_longtask_guard.context_size.archive_faults import note_unwritable
from dsh_longtask_guard.context_size.instructions import is_kept_tool
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.context_size.rows import Row
from dsh_longtask_guard.context_size.stub_text import describe
from dsh_longtask_guard.context_size.stubs import new_stub
from dsh_longtask_guard.context_size.trimming import trim
from dsh_longtask_guard.shelf import ID_CHARS
from dsh_longtask_guard.state import GuardContext

_LEAST_GAIN = 20
_STEPS_TO_ASK_AGAIN = 2
_EDIT_FAILED = re.compile(r"(?i)\berror[:>]|failed|could not|not found|no replacement|not match")
_VERDICT_CHARS = 300


def follow_and_trim(ctx: GuardContext, cache: RequestCache, messages: Sequence[Message]) -> None:
    """Bring `cache` up to date with `messages`, trimming the results after the newest reply."""
    replies = (at for at in reversed(range(len(messages))) if messages[at].role == "assistant")
    seen = next(replies, len(messages) - 1) + 1
    cache.follow(messages[:seen])
    for message in messages[seen:]:
        row = cache.new_row(message)
        if _may_trim(ctx, row) and not _is_wanted_whole(cache, row):
            try:
                _trim(ctx, cache, row)
            except OSError as error:
                note_unwritable(ctx, error)
        cache.append(row)


def _may_trim(ctx: GuardContext, row: Row) -> bool:
    """A file of rules may be trimmed when it is read again, since all its lines stay in sight."""
    if row.answers is None or row.is_read_back:
        return False
    return not is_kept_tool(row.answers.tool, ctx.settings.keep_tools)


def _trim(ctx: GuardContext, cache: RequestCache, row: Row) -> None:
    message = row.message
    for part in row.parts:
        if cache.stubs.find(message, part):
            continue
        trimmed = trim(part, cache.lines, "0" * ID_CHARS)
        gain = len(part.text) - len(trimmed.text)
        if gain < _LEAST_GAIN:
            continue
        about = describe(message, part)
        entry = cache.stubs.new_entry(ctx, part.text, about)
        cache.stubs.record(ctx, [new_stub(entry, message, part.key, "trimmed")])
        if trimmed.has_notes:
            said = texts.TRIMMED.fill(about=about, saved=gain)
            ctx.report("trim", said, characters=gain)


def _is_wanted_whole(cache: RequestCache, row: Row) -> bool:
    """Whether the model asks again for what was just trimmed, or has just failed to edit it."""
    if _is_edit(row):
        return _is_failed_edit(row)
    has_edited = False
    for earlier in _latest_results(cache, row.step):
        same_file = not earlier.files.isdisjoint(row.files)
        if _is_edit(earlier):
            if same_file and _is_failed_edit(earlier):
                return True
            has_edited = True
            continue
        is_next = earlier.step == row.step - 1
        is_again = earlier.answers == row.answers or (same_file and is_next)
        # After an edit the model looks for what has changed, and that is never left out.
        if is_again and earlier.has_notes and not has_edited:
            return True
    return False


def _latest_results(cache: RequestCache, step: int) -> Iterator[Row]:
    for row in reversed(cache.rows):
        if row.step < step - _STEPS_TO_ASK_AGAIN:
            break
        if row.answers and row.step < step:
            yield row


def _is_edit(row: Row) -> bool:
    return row.answers is not None and row.answers.kind == "edit"


def _is_failed_edit(row: Row) -> bool:
    verdict = row.message.text[:_VERDICT_CHARS]
    return row.message.is_error or bool(_EDIT_FAILED.search(verdict))
