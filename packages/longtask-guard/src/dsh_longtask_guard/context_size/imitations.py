"""Denies a call that holds a stub where text belongs, as a model may write after seeing many."""

import re

from dsh_core import Deny, Stop, ToolCall
from dsh_longtask_guard.context_size.calls import arguments_of, is_old_text_field, strings_in
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.texts import IMITATES, MARKER, READ_TOOL

LONGEST_CALL = 32_000
"""A longer call streams to the client unchecked."""
_MOST_TRIES = 3
_STUB_LINE = re.compile(
    rf"^\+?[ \t]*{re.escape(MARKER)} [^\n]*(?:\(\d[\d,]* chars|{READ_TOOL} id=\w)[^\n]*$",
    re.MULTILINE,
)
_ID = re.compile(r"\bid=(\w+)")
_SEARCH_FIELD = re.compile(r"(?i)pattern|query|regex")
_OUR_TOOLS = ("longtask_", "sumidx_")
_REASON = (
    "Not run: {field} holds a {marker} line. Such a line only stands for text that was moved out "
    "of this conversation, and the tool would get the line itself. Make the call again with the "
    "real text; {tool} gives back an earlier one."
)


def deny_imitation(ctx: GuardContext, call: ToolCall) -> Deny | Stop | None:
    field = _imitating_field(ctx, call)
    state = ctx.state
    if field is None:
        state.denied_steps = 0
        return None
    step = [ctx.session.turn, ctx.session.step]
    if step != state.last_denied_step:
        state.denied_steps += 1
        state.last_denied_step = step
    if state.denied_steps >= _MOST_TRIES:
        state.denied_steps = 0
        return Stop(IMITATES.say(ctx.language, tool=call.name))
    return Deny(_REASON.format(field=field or "it", marker=MARKER, tool=READ_TOOL))


def _imitating_field(ctx: GuardContext, call: ToolCall) -> str | None:
    if MARKER not in call.arguments or call.name.startswith(_OUR_TOOLS):
        return None
    for field, text in strings_in(arguments_of(call)):
        # To look for a stub, or to take one out of a file, is healthy.
        is_sought = is_old_text_field(field) or _SEARCH_FIELD.search(field)
        if not is_sought and _stands_for_text(ctx, text):
            return field
    return None


def _stands_for_text(ctx: GuardContext, text: str) -> bool:
    """A document may quote a stub. It is not mostly stubs, and quotes none of this session's."""
    lines = [match[0] for match in _STUB_LINE.finditer(text)]
    if not lines:
        return False
    if 2 * sum(map(len, lines)) > len(text):
        return True
    quoted = {entry_id for line in lines for entry_id in _ID.findall(line)}
    return any(stub["id"] in quoted for stub in ctx.records.read("archive"))
