"""The API for an asyncio loop."""

from collections.abc import AsyncIterable, AsyncIterator
from functools import cached_property
from typing import Any, Self

from dsh_core.engine import Worker
from dsh_core.frontends.chat.base import ChatBase, require_finished
from dsh_core.frontends.chat.reader import Prose
from dsh_core.model.events import TurnEndReason
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import ToolCall


class AsyncChat(ChatBase):
    """`Chat`, with hooks and storage in a thread. Only stream stages run on the event loop."""

    @cached_property
    def _worker(self) -> Worker:
        return Worker()

    async def add(self, *messages: Any) -> None:
        """The same as `Chat.add`."""
        await self._worker.run(self._add, messages)

    async def add_result(self, call: ToolCall, result: Any, *, is_error: bool = False) -> None:
        """The same as `Chat.add_result`."""
        await self._worker.run(self._add_result, call, result, is_error)

    async def request(self, **options: Any) -> Json:
        """The same as `Chat.request`."""
        return await self._worker.run(self._request, options)

    async def retry(self, error: BaseException) -> bool:
        """The same as `Chat.retry`."""
        return await self._worker.run(self._retry, error)

    async def stream(self, chunks: AsyncIterable[Any]) -> AsyncIterator[Prose]:
        """The same as `Chat.stream`."""
        reader = await self._worker.run(self._read)
        try:
            async for chunk in chunks:
                for delta in reader.feed(chunk):
                    yield delta
                if reader.stopped:
                    if close := getattr(chunks, "aclose", None) or getattr(chunks, "close", None):
                        await close()
                    break
        except Exception:
            for delta in reader.break_off():
                yield delta
            raise
        for delta in await self._worker.run(self._finish, reader):
            yield delta
        require_finished(reader)

    async def complete(self, completion: Any) -> Json:
        """The same as `Chat.complete`."""
        return await self._worker.run(self._complete, completion)

    async def summary_request(self, prompt: str, **options: Any) -> Json:
        """The same as `Chat.summary_request`."""
        return await self._worker.run(self._summary_request, prompt, options)

    async def compact(self, summary: str, *, keep: int = 0) -> None:
        """The same as `Chat.compact`."""
        await self._worker.run(self._compact, summary, keep)

    async def end_turn(self, reason: TurnEndReason | None = None) -> None:
        """The same as `Chat.end_turn`."""
        await self._worker.run(self._end_turn, reason)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end_turn()
