"""The tool with which the model asks for a batch."""

from pydantic import BaseModel

from dsh_core import Tool, ToolError
from dsh_longtask_guard import texts
from dsh_longtask_guard.context_size.timing import cooling_down
from dsh_longtask_guard.state import GuardContext


class ExternalizeArguments(BaseModel):
    force: bool = False


def ask_for_batch(ctx: GuardContext, arguments: ExternalizeArguments) -> str:
    settings = ctx.settings
    state = ctx.state
    if not settings.enabled:
        raise ToolError("longtask-guard is switched off for this session.")
    state.asked = True
    if arguments.force:
        state.cooldown_from = None
    when = "From the next step"
    if cooling_down(ctx, ctx.session.messages):
        when = f"Once {settings.cooldown_messages} messages have followed the last batch"
    answer = (
        f"{when}, texts of {settings.min_message_chars} characters or more, "
        f"outside the last {settings.keep_recent_messages} messages, are moved to the archive."
    )
    if state.obstacle:
        answer += f" The last attempt met an obstacle: {texts.OBSTACLES[state.obstacle].en}"
    return answer


TOOL = Tool(
    "longtask_externalize",
    "Archive old, long messages now. force skips the cooldown.",
    ExternalizeArguments,
    ask_for_batch,
)
