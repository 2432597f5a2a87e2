"""Tells the user, once, that texts cannot be made durable."""

from dsh_longtask_guard import texts
from dsh_longtask_guard.state import GuardContext


def note_unwritable(ctx: GuardContext, error: OSError) -> None:
    if ctx.state.obstacle != "unwritable":
        folder = ctx.settings.archive_dir
        place = f"{ctx.files.folder(folder)}: " if folder else ""
        reason = f"{place}{error.strerror or error}"
        ctx.report("warning", texts.ARCHIVE_FAILED.fill(reason=reason))
    ctx.state.obstacle = "unwritable"
