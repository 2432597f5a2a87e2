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
        self._has_passed_a_call = False

    def adapt(self, chunk: Chunk) -> Chunk:
        if type(chunk) is not ToolCallDelta:
            return chunk
        if self._fields and not self._has_passed_a_call:
            self._has_passed_a_call = True
            # Gemini signs a reply's first call only, and a stage may have dropped that one.
            if not chunk.extra and self._follows_a_call(chunk):
                chunk = replace(chunk, extra=self._fields)
        if not (chunk.index < 0 or self._needs_an_id(chunk)):
            return chunk
        if chunk.id in self._ids:
            return replace(chunk, id=self._ids[chunk.id])
        self._ids[chunk.id] = self._id_for(chunk)
        fields = self._fields if chunk.index < 0 else None
        return replace(chunk, id=self._ids[chunk.id], extra=chunk.extra or fields)

    def _follows_a_call(self, delta: ToolCallDelta) -> bool:
        earlier = map(self._original.source, range(delta.index))
        return any(source and source.draft.kind == delta.kind for source in earlier)

    def _needs_an_id(self, delta: ToolCallDelta) -> bool:
        """Whether a stage changed the id of the provider's call, or the name within that id."""
        source = self._original.source(delta.index) if self._numbered else None
        if source is None or not delta.id:
            return False
        is_renamed = bool(delta.name) and delta.name != source.draft.name
        return is_renamed or delta.id in self._ids or delta.id != source.draft.call_id

    def _id_for(self, call: ToolCallDelta) -> str:
        if not self._numbered:
            return call.id
        earlier = [made.id for message in self._request.messages for made in message.tool_calls]
        earlier += [block.id for block in self._original.blocks() if isinstance(block, ToolCall)]
        # A history that lost its start has fewer calls than its highest number.
        numbers = [int(found[1]) + 1 for found in map(_NUMBER.search, earlier) if found]
        return f"functions.{call.name}:{max([len(earlier), *numbers]) + len(self._ids)}"
