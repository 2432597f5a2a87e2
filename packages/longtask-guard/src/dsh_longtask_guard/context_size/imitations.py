"""Denies a call that holds a stub where text belongs, as a model may write after seeing many."""

import re

from dsh_core import Deny, Stop, ToolCall
from dsh_longtask_guard.context_size.calls import (
    arguments_of,
    is_old_text_field,
    patched_files,
    strings_in,
)
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.texts import IMITATES, MARKER, READ_TOOL

LONGEST_CALL = 32_000
"""A longer call streams to the client, and is left to `long_imitations`."""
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
    field = imitating_field(ctx, call)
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


def imitating_field(ctx: GuardContext, call: ToolCall) -> str | None:
    if MARKER not in call.arguments or call.name.startswith(_OUR_TOOLS):
        return None
    values = list(strings_in(arguments_of(call)))
    edits_stubs = any(_STUB_LINE.search(_old_text(field, text)) for field, text in values)
    for field, text in values:
        # To look for a stub, or to take one out of a file, is healthy.
        is_sought = is_old_text_field(field) or _SEARCH_FIELD.search(field)
        if not is_sought and _stands_for_text(ctx, text, edits_stubs):
            return field
    return None


def _old_text(field: str, text: str) -> str:
    """What an argument says that the file holds already."""
    if is_old_text_field(field):
        return text
    lines = text.split("\n") if patched_files(text) else []
    return "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))


def _stands_for_text(ctx: GuardContext, text: str, edits_stubs: bool) -> bool:
    """A document may quote a stub, but none of this session's.

    Only an edit of such a quotation is mostly stubs.
    """
    lines = [match[0] for match in _STUB_LINE.finditer(text)]
    if not lines:
        return False
    if not edits_stubs and 2 * sum(map(len, lines)) > len(text):
        return True
    quoted = {entry_id for line in lines for entry_id in _ID.findall(line)}
    return any(stub["id"] in quoted for stub in ctx.records.read("archive"))
