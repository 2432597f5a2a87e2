"""Decides when old messages give way to stubs, and keeps the accounts."""

from collections.abc import Sequence

from dsh_core import Message, Request, replace
from dsh_longtask_guard import texts
from dsh_longtask_guard.mirror import Backlog, Mirror
from dsh_longtask_guard.shelf import archive_entry, text_of
from dsh_longtask_guard.signatures import binds_history
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.stubs import Stubs


def externalize(ctx: GuardContext, request: Request) -> Request | None:
    mirror, state = _mirror(ctx), ctx.state
    if request.purpose != "step":
        return _with_earlier_stubs(request, mirror.stubs) if state.offered else None
    plain_cached, cached = _follow(ctx, mirror, request)
    if backlog := _due(ctx, request, mirror):
        untouched = _move_out(ctx, mirror, backlog)
        state.cache_breaks += untouched < cached
        cached = min(cached, untouched)
    sizes = mirror.shrunk_sizes if state.offered else mirror.sizes
    state.plain.add(mirror.sizes[-1], mirror.sizes[plain_cached])
    state.actual.add(sizes[-1], sizes[cached])
    state.last_size, state.last_saving = mirror.sizes[-1], mirror.sizes[-1] - sizes[-1]
    shrunk_any = state.offered and state.batches
    return replace(request, messages=tuple(mirror.shrunk)) if shrunk_any else None


def _with_earlier_stubs(request: Request, stubs: Stubs) -> Request:
    """All that the steps had, so that it finds their prefix in the cache.

    With a size limit it keeps the newest originals that fit, since they make a better summary.
    """
    size = sum(message.size for message in request.messages)
    messages = []
    for message in request.messages:
        fits = request.size_limit is not None and size <= request.size_limit
        messages.append(message if fits else stubs.apply(message))
        size -= message.size - messages[-1].size
    return replace(request, messages=tuple(messages))


def _mirror(ctx: GuardContext) -> Mirror:
    mirror: Mirror | None = ctx.cache.get("mirror")
    if mirror is None or mirror.min_chars != ctx.settings.min_message_chars:
        stubs = Stubs(ctx.records.read("archive"))
        mirror = ctx.cache["mirror"] = Mirror(stubs, ctx.settings.min_message_chars)
    return mirror


def _follow(ctx: GuardContext, mirror: Mirror, request: Request) -> tuple[int, int]:
    """How many leading messages a provider's cache would hold: without stubs, and with them."""
    state, messages, offered = ctx.state, request.messages, request.offers(texts.READ_TOOL)
    restarted, shared, length = not mirror.messages, mirror.follow(messages), state.last_length
    if restarted and 0 < length <= len(messages) and messages[length - 1].id == state.last_message:
        shared = length, length
    if offered != state.offered:
        shared = 0, 0  # The tools come first in a prompt.
    state.offered, state.last_length = offered, len(messages)
    state.last_message = messages[-1].id if messages else ""
    return shared


def _due(ctx: GuardContext, request: Request, mirror: Mirror) -> Backlog | None:
    """The batch to move out in this step. Notes in the state what stands in the way of one."""
    settings, state, allowed = ctx.settings, ctx.state, request.allowed_tools
    if not state.asked and mirror.sizes[-1] < settings.externalize_at_chars:
        return None
    if cooling_down(ctx, request.messages):
        return None
    asked, state.asked = state.asked, False
    stop = min(len(request.messages) - settings.keep_recent_messages, mirror.seen)
    start = mirror.after_signed(
        lambda author: binds_history(author or request.route, settings.unbound_models)
    )
    backlog = mirror.backlog(start, stop)
    if not state.offered or (allowed is not None and texts.READ_TOOL not in allowed):
        state.obstacle = "no-tool"
        return None
    if state.obstacle != "unwritable":
        state.obstacle = "signed" if start and mirror.backlog(0, min(start, stop)) else ""
    if backlog is None or asked or backlog.saving >= 2 * settings.externalize_at_chars:
        return backlog
    # Nobody knows how long the session will go on. Waiting until the old text has cost as much
    # as the break will is the best interval for steady growth, and bounds the loss otherwise.
    return backlog if backlog.carried * settings.cached_price >= backlog.resent else None


def cooling_down(ctx: GuardContext, messages: Sequence[Message]) -> bool:
    since, count = ctx.state.cooldown_from, ctx.settings.cooldown_messages
    return count > 0 and any(message.id == since for message in messages[-count:])


def _move_out(ctx: GuardContext, mirror: Mirror, backlog: Backlog) -> int:
    """Returns how many leading messages it left as they were: all, if a write failed."""
    state, folder = ctx.state, ctx.settings.archive_dir
    state.cooldown_from = mirror.messages[-1].id
    batch = mirror.candidates(backlog)
    written = []
    try:
        for candidate in batch:
            message = mirror.messages[candidate.position]
            entry = archive_entry(ctx, text_of(message), candidate.about)
            written.append((entry, message))
    except OSError as error:
        if state.obstacle != "unwritable":
            place, reason = ctx.files.folder(folder), error.strerror or error
            ctx.report(
                "warning", texts.ARCHIVE_FAILED.say(ctx.language, folder=place, reason=reason)
            )
        state.obstacle = "unwritable"
        return len(mirror.messages)
    stubs = [mirror.stubs.issue(entry, message) for entry, message in written]
    for stub in stubs:
        ctx.records.append("archive", stub)
    mirror.shrink(backlog, stubs)
    state.obstacle = ""
    state.batches += 1
    state.last_batch_time, state.last_batch_size = ctx.now, len(batch)
    moved = texts.MOVED.say(ctx.language, count=len(batch), saved=backlog.saving)
    ctx.report("archive", moved, messages=len(batch), characters=backlog.saving)
    return batch[0].position
