"""Runs `tool_result` before DSH logs a result, and `tool_call` for the calls that programs make.

DSH's log then holds only the edit, and so does all that DSH makes from it: pruned copies, spill
files, summaries and forks. `js/tool-checks.mjs` is the other end.
"""

from msgspec.structs import replace

from dsh_core.engine import Session
from dsh_core.formats.dsh_messages import block_from_json, block_to_json
from dsh_core.model.events import ClientCopy, Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message, ToolCall
from dsh_core.model.text import clip


def why_denied(session: Session, params: Json) -> str | None:
    """For a call that a program makes. Those of a reply were judged in its stream."""
    call = ToolCall(**params["call"])
    judged, reason = session.check_call(call)
    if session.inbox.stop:
        return session.inbox.stop.text
    if reason is None and judged != call:
        return (
            "A plugin corrected this call, and a program's call cannot be changed. "
            f"Call {judged.name} with {judged.arguments} instead."
        )
    return reason


def edited_result(session: Session, params: Json) -> Json | None:
    """None if the plugins leave the result as it is."""
    call = session.history.call(params["call"]["id"]) or ToolCall(**params["call"])
    result = Message(
        tuple(map(block_from_json, params["content"])),
        role="tool",
        source={"kind": "tool", "callId": call.id},
        tool_call_id=call.id,
        is_error=params["isError"],
    )
    edited = session.check_result(call, result)
    if edited == result:
        return None
    return {"content": list(map(block_to_json, edited.content)), "isError": edited.is_error}


def record_result(session: Session, event: Event, *, past: bool, checked: bool) -> None:
    """`checked` says that plugins saw the result before DSH logged it."""
    if event.replaces:
        _record_pruned_copy(session, event, past)
        return
    if checked or session.has_hook("tool_result"):
        # `meta` repeats the tool's own text for DSH's interface. `checked` tells a search which
        # of the files that the result names can hold nothing that a plugin would have removed.
        data = {key: value for key, value in event.data.items() if key != "meta"}
        event = replace(event, data=data | {"checked": "whole" if checked else "shown"})
    session.record(event, past=past, checked=checked)


def _record_pruned_copy(session: Session, event: Event, past: bool) -> None:
    original = session.history.original(event)
    checked = "checked" in original.data
    if checked:
        event = replace(event, data=original.data)
    if original.client and original.message and event.message:
        # DSH cut its own unedited text, perhaps through what a plugin would recognise.
        text = clip(original.message.text, len(event.message.text))
        message = original.message.with_text(text)
        event = replace(event, message=message, client=ClientCopy("", "edited"))
    session.record(event, past=past, checked=checked)
