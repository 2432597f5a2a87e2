"""Gives a call that a stage made the form that its model needs."""

import re

from msgspec.structs import replace

from dsh_core.model.chunks import Chunk, ToolCallDelta
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import ToolCall
from dsh_core.model.requests import Request
from dsh_core.runtime.steps.original_reply import OriginalReply

# Kimi's chat template writes ids into the prompt, and any other form derails its next reply.
_NUMBERS_ITS_CALLS = re.compile(r"kimi|moonshot", re.IGNORECASE)
_NUMBER = re.compile(r":(\d{1,9})$")


class MadeCalls:
    """`fields` go on each made call, for a provider that demands them."""

    def __init__(self, request: Request, original: OriginalReply, fields: Json | None) -> None:
        self._request = request
        self._original = original
        self._fields = fields
        self._numbered = bool(_NUMBERS_ITS_CALLS.search(request.route.model))
        self._ids: dict[str, str] = {}

    def adapt(self, chunk: Chunk) -> Chunk:
        if type(chunk) is not ToolCallDelta or not (chunk.index < 0 or self._has_new_id(chunk)):
            return chunk
        if chunk.id in self._ids:
            return replace(chunk, id=self._ids[chunk.id])
        self._ids[chunk.id] = self._id_for(chunk)
        fields = self._fields if chunk.index < 0 else None
        return replace(chunk, id=self._ids[chunk.id], extra=chunk.extra or fields)

    def _has_new_id(self, delta: ToolCallDelta) -> bool:
        """Whether a stage gave the provider's call another id, and its form matters."""
        source = self._original.source(delta.index) if self._numbered else None
        return source is not None and delta.id not in ("", source.draft.call_id)

    def _id_for(self, call: ToolCallDelta) -> str:
        if not self._numbered:
            return call.id
        earlier = [made.id for message in self._request.messages for made in message.tool_calls]
        earlier += [block.id for block in self._original.blocks() if isinstance(block, ToolCall)]
        # A history that lost its start has fewer calls than its highest number.
        numbers = [int(found[1]) + 1 for found in map(_NUMBER.search, earlier) if found]
        return f"functions.{call.name}:{max([len(earlier), *numbers]) + len(self._ids)}"
