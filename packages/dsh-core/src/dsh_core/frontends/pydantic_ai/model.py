"""The model that an agent calls in place of its own, so that it acts on the repaired reply."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, PartStartEvent
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from dsh_core.engine import Step, Worker
from dsh_core.frontends.pydantic_ai.branches import stamped
from dsh_core.frontends.pydantic_ai.reply import ReplyReader
from dsh_core.frontends.pydantic_ai.stream import RepairedStream


class Attempt:
    """One attempt at a step. pydantic-ai may send it more than once, as for a paused reply."""

    def __init__(self, step: Step, session_id: str) -> None:
        self.step = step
        self.session_id = session_id
        self.reader: ReplyReader | None = None
        """Of the newest reply."""

    def read(self) -> ReplyReader:
        if self.reader:
            self.step.restart()
        self.reader = ReplyReader(self.step)
        return self.reader

    def repair(self, response: ModelResponse) -> ModelResponse:
        reader = self.read()
        for index, part in enumerate(response.parts):
            reader.feed(PartStartEvent(index=index, part=part))
        reader.finish(response)
        return stamped(reader.repaired(response), self.session_id)


class RepairingModel(WrapperModel):
    def __init__(self, wrapped: Model, attempt: Attempt, worker: Worker) -> None:
        super().__init__(wrapped)
        self._attempt = attempt
        self._worker = worker

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        response = await super().request(messages, model_settings, model_request_parameters)
        return await self._worker.run(self._attempt.repair, response)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        async with super().request_stream(
            messages, model_settings, model_request_parameters, run_context
        ) as upstream:
            reader = await self._worker.run(self._attempt.read)
            yield RepairedStream(upstream, reader, self._worker, self._attempt.session_id)
