"""The tool that writes a progress note for whoever goes on with the task."""

from pydantic import BaseModel, Field

from dsh_core import Tool, ToolError, clip
from dsh_longtask_guard import texts
from dsh_longtask_guard.shelf import timestamp, write_entry
from dsh_longtask_guard.state import GuardContext


class HandoffArguments(BaseModel):
    summary: str = Field(min_length=1)
    title: str | None = None


def write_handoff(ctx: GuardContext, arguments: HandoffArguments) -> str:
    title = " ".join((arguments.title or "").split()) or "Handoff"
    stamp = timestamp(ctx.now)
    folder = ctx.settings.handoff_dir
    text = f"# {title}\n\n{stamp}\n\n{arguments.summary}\n"
    try:
        entry = write_entry(ctx, folder, f"handoff-{stamp}-{{}}.md", text, clip(title, 80))
    except OSError as error:
        place = ctx.files.folder(folder)
        raise ToolError(f"The handoff was not saved: {place}: {error.strerror or error}") from None
    ctx.records.append("handoff", entry)
    ctx.report("handoff", texts.HANDOFF.fill(path=entry["path"]))
    return f"Saved as {entry['path']} ({texts.READ_TOOL} id={entry['id']})."


TOOL = Tool(
    "longtask_handoff",
    "Save progress and next steps as a Markdown file.",
    HandoffArguments,
    write_handoff,
)
