"""The model that an agent calls in place of its own, so that it acts on the repaired reply."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace
from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, PartStartEvent
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from dsh_core.engine import Worker
from dsh_core.frontends.pydantic_ai.branches import stamped
from dsh_core.frontends.pydantic_ai.reply import ReplyReader
from dsh_core.frontends.pydantic_ai.stream import RepairedStream
from dsh_core.model.requests import Request, Route
from dsh_core.runtime.sessions.session import Session


def route_of(model: Model) -> Route:
    return Route(model.system, model.model_name)


class RepairingModel(WrapperModel):
    def __init__(self, wrapped: Model, session: Session, step: Request, worker: Worker) -> None:
        super().__init__(wrapped)
        self._session = session
        self._step = replace(step, route=route_of(wrapped))  # A retry may use another model.
        self._worker = worker

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        response = await super().request(messages, model_settings, model_request_parameters)
        return await self._worker.run(self._repair, response, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        reader = await self._worker.run(self._read, model_request_parameters)
        async with super().request_stream(
            messages, model_settings, model_request_parameters, run_context
        ) as upstream:
            yield RepairedStream(upstream, reader, self._worker, self._session.id)

    def _read(self, parameters: ModelRequestParameters) -> ReplyReader:
        # The agent chooses the output mode after the step has begun.
        wants_json = parameters.output_mode in ("native", "prompted")
        return ReplyReader(self._session.pipeline(replace(self._step, wants_json=wants_json)))

    def _repair(self, response: ModelResponse, parameters: ModelRequestParameters) -> ModelResponse:
        reader = self._read(parameters)
        for index, part in enumerate(response.parts):
            reader.feed(PartStartEvent(index=index, part=part))
        reader.finish(response)
        return stamped(reader.repaired(response), self._session.id)
