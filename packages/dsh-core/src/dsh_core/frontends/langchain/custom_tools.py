"""OpenAI's custom tools take free text, and the provider refuses a function's result for one."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from dsh_core import Json
from dsh_core.frontends.langchain.items import unwrapped

CALL = "custom_tool_call"
ARGUMENT = "__arg1"
"""LangChain's name for the text."""
_RESULT = "custom_tool_call_output"


def result_text(part: Json) -> str | None:
    """None for any other part."""
    item = unwrapped(part)
    output = item.get("output") if item.get("type") == _RESULT else None
    return output if isinstance(output, str) else None


def result_content(text: str) -> list[Json]:
    return [{"type": _RESULT, "output": text}]


def empty_result(call_id: str | None, earlier: Sequence[BaseMessage]) -> ToolMessage | None:
    """The form for a result that a plugin gives to a custom call. None for any other call."""
    reply = next((message for message in reversed(earlier) if isinstance(message, AIMessage)), None)
    for part in reply.content if reply and isinstance(reply.content, list) else ():
        item = unwrapped(part) if isinstance(part, dict) else {}
        if item.get("type") == CALL and item.get("call_id") == call_id:
            return ToolMessage([*result_content("")], tool_call_id=call_id)
    return None
