"""The tools that act: an early batch, and a handoff file."""

from pydantic import BaseModel, Field

from dsh_core import Tool, ToolError, clip
from dsh_longtask_guard import texts
from dsh_longtask_guard.externalize import cooling_down
from dsh_longtask_guard.shelf import timestamp, write_entry
from dsh_longtask_guard.state import GuardContext


class ExternalizeArguments(BaseModel):
    force: bool = False


class HandoffArguments(BaseModel):
    summary: str = Field(min_length=1)
    title: str | None = None


def ask_for_batch(ctx: GuardContext, arguments: ExternalizeArguments) -> str:
    settings, state = ctx.settings, ctx.state
    if not settings.enabled:
        raise ToolError("longtask-guard is switched off for this session.")
    state.asked = True
    if arguments.force:
        state.cooldown_from = None
    when = "From the next step"
    if cooling_down(ctx, ctx.session.messages):
        when = f"Once {settings.cooldown_messages} messages have followed the last batch"
    answer = (
        f"{when}, replies and tool results of {settings.min_message_chars} characters or more, "
        f"outside the last {settings.keep_recent_messages} messages, are moved to the archive."
    )
    if state.obstacle:
        answer += f" The last attempt met an obstacle: {texts.OBSTACLES[state.obstacle].en}"
    return answer


def write_handoff(ctx: GuardContext, arguments: HandoffArguments) -> str:
    title = " ".join((arguments.title or "").split()) or "Handoff"
    stamp, folder = timestamp(ctx.now), ctx.settings.handoff_dir
    text = f"# {title}\n\n{stamp}\n\n{arguments.summary}\n"
    try:
        entry = write_entry(ctx, folder, f"handoff-{stamp}-{{}}.md", text, clip(title, 80))
    except OSError as error:
        place = ctx.files.folder(folder)
        raise ToolError(f"The handoff was not saved: {place}: {error.strerror or error}") from None
    ctx.records.append("handoff", entry)
    ctx.report("handoff", texts.HANDOFF.say(ctx.language, path=entry["path"]))
    return f"Saved as {entry['path']} ({texts.READ_TOOL} id={entry['id']})."


TOOLS = (
    Tool(
        "longtask_externalize",
        "Move old, long messages to the archive now, to free context. force skips the cooldown.",
        ExternalizeArguments,
        ask_for_batch,
    ),
    Tool(
        "longtask_handoff",
        "Save progress and next steps as a Markdown file, for whoever continues the task.",
        HandoffArguments,
        write_handoff,
    ),
)
