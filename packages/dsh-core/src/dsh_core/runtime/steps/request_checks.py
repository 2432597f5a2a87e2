"""Refuses a plugin's edit that a provider would reject, or that no frontend could send."""

from collections.abc import Sequence

from dsh_core.formats.dsh_messages import message_to_json
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import ROLES, Message, Opaque, Reasoning, ToolCall
from dsh_core.model.requests import Request, ToolSchema

_EDITABLE = ("messages", "tools")


def check_options(before: Request, after: Request) -> None:
    for name in Request.__struct_fields__:
        if name not in _EDITABLE and getattr(after, name) != getattr(before, name):
            raise ValueError(f"only messages and tools can be changed, and not {name}")


def check_tools(tools: Sequence[ToolSchema]) -> None:
    for tool in tools:
        if not isinstance(tool, ToolSchema):
            raise TypeError(f"a tool must be a ToolSchema, not {tool!r:.80}")
        if not (isinstance(tool.name, str) and tool.name and isinstance(tool.parameters, dict)):
            raise TypeError("a tool needs a name, and a JSON schema as its parameters")
    dump_json(tools)
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("two tools have the same name")


def check_messages(before: Sequence[Message], after: Sequence[Message]) -> list[str]:
    """Check the ends of two histories. Returns the ids of messages that lost or changed text."""
    unchanged = set(map(id, before))
    by_id = {message.id: message for message in before if message.id}
    shortened = []
    for message in after:
        if id(message) in unchanged:
            continue
        if not isinstance(message, Message):
            raise TypeError(f"expected a Message, not {message!r:.80}")
        if old := by_id.get(message.id):
            check_edit(old, message)
            shortened += [old.id] if message.text != old.text else []
        else:
            _check_new(message, before)
    kept = [message.id for message in after if message.id in by_id]
    if len(kept) - len(set(kept)) > sum(1 for m in before if m.id) - len(by_id):
        raise ValueError("a message must not appear twice")
    if _unpaired(after) > _unpaired(before):
        raise ValueError("every call must be followed by its result, and every result by its call")
    return shortened + sorted(by_id.keys() - kept)


def check_edit(old: Message, new: Message) -> None:
    if (new.id, new.role, new.tool_call_id) != (old.id, old.role, old.tool_call_id):
        raise ValueError("an edited message must keep its id, role and tool_call_id")
    if old.content and not new.content:
        raise ValueError("an edited message must not be empty")
    _check_blocks(new, [old])


def _check_new(message: Message, before: Sequence[Message]) -> None:
    if message.role not in ROLES:
        raise ValueError(f"a message's role must be one of {', '.join(ROLES)}")
    if not message.content:
        raise ValueError("a new message must not be empty")
    _check_blocks(message, before)


def _check_blocks(message: Message, originals: Sequence[Message]) -> None:
    for block in message.content:
        if isinstance(block, Opaque):
            continue
        if not isinstance(block.arguments if isinstance(block, ToolCall) else block.text, str):
            raise TypeError("a block's text must be a string")
        signed = isinstance(block, Reasoning) and block.signature
        if signed and not any(block in original.content for original in originals):
            raise ValueError("signed reasoning must not be changed")
    dump_json(message_to_json(message))


def _unpaired(messages: Sequence[Message]) -> int:
    """How many calls lack a result, and results a call."""
    count = 0
    waiting: list[str | None] = []
    for message in messages:
        if message.role != "tool":
            count += len(waiting)
            waiting = [call.id for call in message.tool_calls]
        elif message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
        else:
            count += 1
    return count + len(waiting)
