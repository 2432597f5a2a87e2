"""Makes the entries that the readers have in common."""

from collections.abc import Iterator, Sequence

from dsh_core.formats.recorded import Entry, Said
from dsh_core.model.messages import Block, Message, Reasoning, Text, ToolCall

_NO_RESULT = "aborted"


def user_said(content: Sequence[Block], time: float | None, *, typed: bool = True) -> Said:
    """What the agent adds in the user's role is not `typed`, and begins no turn."""
    source = None if typed else {"kind": "agent"}
    return Said(Message(tuple(content), role="user", source=source), time)


def result_said(call_id: str, content: Sequence[Block], time: float | None, failed: bool) -> Said:
    return Said(Message(tuple(content), role="tool", tool_call_id=call_id, is_error=failed), time)


def is_reply(entry: Entry) -> bool:
    return isinstance(entry, Said) and entry.message.role == "assistant"


def is_blank(content: Sequence[Block]) -> bool:
    """A stream that broke off at once leaves blocks that were opened and never filled."""
    return all(isinstance(block, Text | Reasoning) and not block.text.strip() for block in content)


def paired(entries: Sequence[Entry], drops_broken_replies: bool = False) -> list[Entry]:
    """With one result straight after each call, as every agent mends its history to send it.

    Calls at the very end may still be running, and get none.
    """
    results = _results_by_reply(entries)
    rest = [e for e in entries if not (isinstance(e, Said) and e.message.role == "tool")]
    ordered: list[Entry] = []
    for entry in rest:
        ordered.append(entry)
        if isinstance(entry, Said) and entry.message.tool_calls:
            if drops_broken_replies and entry.finish in ("aborted", "error"):
                continue
            ordered += results.get(entry, ())
            if entry is not rest[-1]:
                ordered += _missing_results(entry, results.get(entry, ()))
    return ordered


def _results_by_reply(entries: Sequence[Entry]) -> dict[Said, list[Said]]:
    waiting: dict[str | None, list[Said]] = {}
    results: dict[Said, list[Said]] = {}
    for entry in entries:
        if not isinstance(entry, Said):
            continue
        for call in entry.message.tool_calls:
            waiting.setdefault(call.id, []).append(entry)  # Some servers repeat an id.
        if entry.message.role == "tool" and (replies := waiting.get(entry.message.tool_call_id)):
            results.setdefault(replies.pop(), []).append(entry)
    return results


def _missing_results(reply: Said, results: Sequence[Said]) -> Iterator[Said]:
    answered = {result.message.tool_call_id for result in results}
    for block in reply.message.content:
        if isinstance(block, ToolCall) and block.id not in answered:
            yield result_said(block.id, [Text(_NO_RESULT)], reply.time, failed=True)
