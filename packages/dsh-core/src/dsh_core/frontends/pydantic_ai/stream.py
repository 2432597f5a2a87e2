"""The repaired stream. Every use of pydantic-ai's underscore members is in this file."""

from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent, TextPart
from pydantic_ai.models import StreamedResponse
from pydantic_ai.usage import RequestUsage

from dsh_core.engine import Worker
from dsh_core.frontends.pydantic_ai.branches import stamped
from dsh_core.frontends.pydantic_ai.parts import part_index, to_part
from dsh_core.frontends.pydantic_ai.reply import ReplyReader
from dsh_core.model.chunks import BlockEnd, Chunk, ReasoningDelta, TextDelta, ToolCallDelta


class RepairedStream(StreamedResponse):
    def __init__(
        self, upstream: StreamedResponse, reader: ReplyReader, worker: Worker, session_id: str
    ) -> None:
        super().__init__(upstream.model_request_parameters)
        self.canonical_system = upstream.canonical_system
        self._upstream = upstream
        self._reader = reader
        self._worker = worker
        self._session_id = session_id
        self._whole: ModelResponse | None = None
        self._blank: dict[int, list[str]] = {}
        self._shown_index: int | None = None

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        reader = self._reader
        try:
            async for upstream_event in self._upstream:
                for event in self._events(reader.feed(upstream_event)):
                    reader.has_output = True
                    yield event
                if reader.stopped:
                    await self._upstream.cancel()
                    break
        except Exception:
            for event in self._events(reader.break_off()):
                reader.has_output = True
                yield event
            raise
        response = self._upstream.get()
        for event in self._events(await self._worker.run(reader.finish, response)):
            yield event
        self._whole = reader.repaired(response)

    def _events(self, chunks: Iterable[Chunk]) -> Iterator[ModelResponseStreamEvent]:
        parts = self._parts_manager
        for chunk in chunks:
            if isinstance(chunk, TextDelta):
                if text := self._visible(chunk):
                    yield from parts.handle_text_delta(vendor_part_id=chunk.index, content=text)
            elif isinstance(chunk, ReasoningDelta):
                key = ("reasoning", chunk.index)
                yield from parts.handle_thinking_delta(vendor_part_id=key, content=chunk.text)
            elif isinstance(chunk, ToolCallDelta):
                yield from parts.handle_tool_call_delta_events(
                    vendor_part_id=chunk.index,
                    tool_name=chunk.name,
                    args=chunk.arguments_delta or None,
                    tool_call_id=chunk.id,
                )
            elif isinstance(chunk, BlockEnd):
                yield from self._end(chunk)

    def _visible(self, delta: TextDelta) -> str:
        """`run_stream` takes the first text for the answer, so mere space ahead of a call waits."""
        if delta.index == self._shown_index:
            return delta.text
        self._blank.setdefault(delta.index, []).append(delta.text)
        if not delta.text.strip():
            return ""
        self._shown_index = delta.index
        return "".join(self._blank.pop(delta.index))

    def _end(self, end: BlockEnd) -> Iterator[ModelResponseStreamEvent]:
        """Give the part its id and signature, which its `PartEndEvent` then carries."""
        index = part_index(end.block)
        parts = self._parts_manager
        if index is None:
            return
        part = to_part(end.block, self._reader.parts[index])
        key = ("reasoning", end.index) if end.block.type == "reasoning" else end.index
        if parts.get_part_by_vendor_id(key) is not None:
            parts.handle_part(vendor_part_id=key, part=part)
        elif not isinstance(part, TextPart):
            yield parts.handle_part(vendor_part_id=key, part=part)

    def get(self) -> ModelResponse:
        response = self._whole
        if response is None:
            response = self._upstream.get()
            state = "incomplete" if response.state == "complete" else response.state
            response = replace(response, parts=self._parts_manager.get_parts(), state=state)
        return stamped(response, self._session_id)

    async def close_stream(self) -> None:
        await self._upstream.cancel()

    def get_stream_cancel_errors(self) -> tuple[type[BaseException], ...]:
        return self._upstream.get_stream_cancel_errors()

    @property
    def usage(self) -> RequestUsage:
        return self._upstream.usage

    @property
    def model_name(self) -> str:
        return self._upstream.model_name

    @property
    def provider_name(self) -> str | None:
        return self._upstream.provider_name

    @property
    def provider_url(self) -> str | None:
        return self._upstream.provider_url

    @property
    def timestamp(self) -> datetime:
        return self._upstream.timestamp
