"""A request that names what the provider has stored, where the client was given something else."""

from collections.abc import Iterator, Sequence

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.responses_input import InputWriter, without_made_items
from dsh_core.formats.responses_items import type_of
from dsh_core.formats.responses_output import CallForms, item_from_block, untied
from dsh_core.frontends.gateway.protocols.request import Recall
from dsh_core.frontends.gateway.protocols.responses.request import (
    INSTRUCTIONS,
    declared_tools,
    input_items,
)
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message


def as_the_client_knows_it(body: Json, recall: Recall) -> Json:
    """`body`, with each such reply written out. The provider then stores the right one."""
    items = input_items(body)
    previous = str(body.get("previous_response_id") or "")
    references = [item["id"] for item in items if type_of(item) == "item_reference"]
    histories = recall([*references, *filter(None, [previous])])
    forms = declared_tools(body, items).call_forms
    written: list[Json] = []
    if previous in histories:
        written += _written_out(histories[previous], forms)
        body = other_fields(body, "previous_response_id") or {}
    for item in items:
        history = histories.get(item["id"]) if type_of(item) == "item_reference" else None
        written += _calls_named(item["id"], history, forms) if history else [item]
    written = without_made_items(written)
    return body if written == items else body | {"input": written}


def _written_out(history: Sequence[Message], forms: CallForms) -> list[Json]:
    """Without the plugins' messages, which speak of tools that are no longer offered."""
    writer = InputWriter(forms, takes_unsealed=True)
    for message in history:
        # `instructions` hold for one request only.
        is_instructions = any(block.replay == INSTRUCTIONS for block in message.content)
        if not (message.plugin or is_instructions):
            writer.add(message)
    return writer.items


def _calls_named(item_id: str, history: Sequence[Message], forms: CallForms) -> Iterator[Json]:
    """Nothing for reasoning: it was filed because the item that followed it is hidden."""
    reply = next(m for m in reversed(history) if m.role == "assistant" and not m.plugin)
    calls = [*reply.tool_calls, *(untied(call) for call in reply.tool_calls if call.replay)]
    items = (item_from_block(call, forms) for call in calls)
    return (item for item in items if item.get("id") == item_id)
