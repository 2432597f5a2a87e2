"""Passes a tool's result through `tool_result`, before it enters the history or the store."""

from collections.abc import Iterator

from msgspec.structs import replace

from dsh_core.model.events import ClientCopy, Event
from dsh_core.model.messages import Message, Text, ToolCall
from dsh_core.runtime.plugins.context import SessionData
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.removed_words import (
    checksums_of_removed,
    note_removed_words,
    stored_checksums,
    without_words,
)
from dsh_core.runtime.steps.request_checks import check_edit

_PIECE_CHARS = 2000
WITHHELD = "This result is withheld, because a required plugin could not check it."


def with_edited_result(dispatcher: Dispatcher, event: Event) -> Event:
    """`event` as the plugins want it. One that holds no tool result is returned as it is."""
    original = event.message
    if original is None or original.role != "tool" or not dispatcher.plugins_for("tool_result"):
        return event
    call = dispatcher.data.history.call_for(event) or ToolCall(original.tool_call_id or "", "", "")
    edited = edit_result(dispatcher, call, original)
    if edited == original:
        return event
    note_removed_words(dispatcher.data.memory, original.text, edited.text)
    key = event.client.key if event.client else ""
    return replace(event, message=edited, client=ClientCopy(key, "edited"))


def redact_paste(dispatcher: Dispatcher, text: str, source: SessionData | None) -> str:
    """`text` quotes results. Blank what plugins have removed from them, or would remove.

    The newest results may never have been sent, so the hook sees the paste too. It gets pieces
    of a result's size, under a call with no name, and only what it removes counts.
    """
    removed = stored_checksums(source.memory) if source else set()
    for piece in _pieces(text) if dispatcher.plugins_for("tool_result") else ():
        result = Message.of("tool", piece, tool_call_id="")
        edited = edit_result(dispatcher, ToolCall("", "", "{}"), result)
        removed |= checksums_of_removed(piece, edited.text)
    return without_words(text, removed, source.history.messages[:] if source else ())


def _pieces(text: str) -> Iterator[str]:
    """Whole paragraphs, so that no secret is cut in two."""
    piece = ""
    for paragraph in text.split("\n\n"):
        if piece and len(piece) + len(paragraph) > _PIECE_CHARS:
            yield piece
            piece = ""
        piece += f"{paragraph}\n\n"
    yield piece


def edit_result(dispatcher: Dispatcher, call: ToolCall, result: Message) -> Message:
    def as_message(answer: str | Message) -> Message:
        return result.with_text(answer) if isinstance(answer, str) else answer

    def check(answer: str | Message) -> None:
        check_edit(result, as_message(answer))

    for plugin in dispatcher.plugins_for("tool_result"):
        context = dispatcher.gather(
            plugin, "tool_result", (str, Message), check, call=call, result=result
        )
        dispatcher.commit(context)
        if context.failed and plugin.spec.required:
            return replace(result, content=(Text(WITHHELD),), is_error=True, extra=None)
        if not context.failed and context.answer is not None:
            result = as_message(context.answer)
    return result
