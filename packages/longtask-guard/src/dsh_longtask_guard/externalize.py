"""Decides when old messages give way to stubs, and keeps the accounts."""

from collections.abc import Sequence

from dsh_core import Message, Request, RequestMeter, replace
from dsh_longtask_guard import texts
from dsh_longtask_guard.mirror import Backlog, Mirror
from dsh_longtask_guard.shelf import text_of, write_entry
from dsh_longtask_guard.signatures import binds_history
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.stubs import Stubs


def externalize(ctx: GuardContext, request: Request) -> Request | None:
    mirror = _mirror(ctx)
    mirror.follow(request.messages)
    if request.purpose != "step":
        # The same stubs as the steps had, so that it finds their prefix in the cache.
        return replace(request, messages=tuple(mirror.shrunk)) if ctx.state.offered else None
    meters = _meters(ctx, mirror)
    ctx.state.offered = request.offers(texts.READ_TOOL)
    if backlog := _due(ctx, request, mirror):
        _move_out(ctx, mirror, backlog)
    sent = tuple(mirror.shrunk) if ctx.state.offered else request.messages
    _account(ctx, meters, request.messages, sent)
    return replace(request, messages=sent)


def _mirror(ctx: GuardContext) -> Mirror:
    mirror: Mirror | None = ctx.cache.get("mirror")
    if mirror is None or mirror.min_chars != ctx.settings.min_message_chars:
        stubs = Stubs(ctx.records.read("archive"))
        mirror = ctx.cache["mirror"] = Mirror(stubs, ctx.settings.min_message_chars)
    return mirror


def _due(ctx: GuardContext, request: Request, mirror: Mirror) -> Backlog | None:
    """The batch to move out in this step. Notes in the state what stands in the way of one."""
    settings, state, allowed = ctx.settings, ctx.state, request.allowed_tools
    if not state.asked and mirror.size < settings.externalize_at_chars:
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


def _move_out(ctx: GuardContext, mirror: Mirror, backlog: Backlog) -> None:
    state, folder = ctx.state, ctx.settings.archive_dir
    state.cooldown_from = mirror.messages[-1].id
    batch = mirror.candidates[backlog.span.start : backlog.span.stop]
    written = []
    try:
        for candidate in batch:
            message = mirror.messages[candidate.position]
            entry = write_entry(ctx, folder, "{}.txt", text_of(message), candidate.about)
            written.append((entry, message))
    except OSError as error:
        if state.obstacle != "unwritable":
            place, reason = ctx.files.folder(folder), error.strerror or error
            ctx.report(
                "warning", texts.ARCHIVE_FAILED.say(ctx.language, folder=place, reason=reason)
            )
        state.obstacle = "unwritable"
        return
    for entry, message in written:
        ctx.records.append("archive", mirror.stubs.issue(entry, message))
    mirror.read_from(batch[0].position)
    state.obstacle = ""
    state.batches += 1
    state.last_batch_time, state.last_batch_size = ctx.now, len(batch)
    moved = texts.MOVED.say(ctx.language, count=len(batch), saved=backlog.saving)
    ctx.report("archive", moved, messages=len(batch), characters=backlog.saving)


def _meters(ctx: GuardContext, mirror: Mirror) -> tuple[RequestMeter, RequestMeter]:
    """For the requests as they come, and as they are sent."""
    meters: tuple[RequestMeter, RequestMeter] | None = ctx.cache.get("meters")
    if meters is None:
        meters = ctx.cache["meters"] = RequestMeter(), RequestMeter()
        # Our restart does not empty the provider's cache.
        length = ctx.state.last_length
        meters[0].measure(mirror.messages[:length])
        meters[1].measure(tuple((mirror.shrunk if ctx.state.offered else mirror.messages)[:length]))
    return meters


def _account(
    ctx: GuardContext,
    meters: tuple[RequestMeter, RequestMeter],
    messages: tuple[Message, ...],
    sent: tuple[Message, ...],
) -> None:
    state, (plain, actual) = ctx.state, meters
    whole, shrunk = plain.measure(messages), actual.measure(sent)
    state.plain.add(*whole)
    state.actual.add(*shrunk)
    state.cache_breaks += actual.shared < plain.shared
    state.last_length, state.last_size = len(messages), whole[0]
    state.last_saving = whole[0] - shrunk[0]
