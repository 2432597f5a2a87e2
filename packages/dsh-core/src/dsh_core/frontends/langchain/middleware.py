"""The middleware. It adds no node to the agent's graph, and only stands in for its model."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from os import PathLike
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langgraph.types import Command

from dsh_core import Host, InputError, Json
from dsh_core.engine import Worker
from dsh_core.frontends.langchain.relay import Relay
from dsh_core.frontends.langchain.sessions import STAMP

log = logging.getLogger("dsh_core")
_BYPASSED = "a later middleware replaced the model or its reply: put DshPlugins last in the list"


class _State(AgentState[Any]):
    dsh_plugins: NotRequired[Annotated[Json, PrivateStateAttr]]
    """The newest reply's stamp, since a summary may take the place of every reply."""


class DshPlugins(AgentMiddleware[_State, Any]):
    """Runs the plugins of `host` in an agent: `create_agent(model, middleware=[DshPlugins()])`.

    Plugins write their files under `cwd`, or without it in the host's home. `on_notice` gets text
    for the person that cannot end a reply, such as the reasoning of one that failed.
    """

    state_schema = _State

    def __init__(
        self,
        host: Host | None = None,
        *,
        cwd: str | PathLike[str] | None = None,
        on_notice: Callable[[str], object] = log.warning,
    ) -> None:
        self.host = host or Host()
        self.host.resolve().checked()
        self._cwd = cwd
        self._on_notice = on_notice

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        relays: list[Relay] = []
        response = handler(self._with_stand_in(request, relays))
        return self._conclude(response, relays)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        relays: list[Relay] = []
        response = await handler(self._with_stand_in(request, relays))
        return await Worker().run(self._conclude, response, relays)

    def _with_stand_in(self, request: ModelRequest[Any], relays: list[Relay]) -> ModelRequest[Any]:
        def bind(tools: list[Any], settings: Json) -> Relay:
            relays.append(Relay(self.host, self._cwd, self._on_notice, request, tools, settings))
            return relays[-1]

        stand_in: Any = _StandIn(request.model, bind)
        return request.override(model=stand_in)

    def _conclude(
        self, response: ModelResponse[Any], relays: list[Relay]
    ) -> ExtendedModelResponse[Any]:
        stamp = response.result[0].response_metadata.get(STAMP) if response.result else None
        if not (stamp and relays):
            if self.host.has_required_plugin():
                raise InputError(f"a required plugin did not see this step, as {_BYPASSED}")
            log.warning("the plugins did not see this step, as %s", _BYPASSED)
            return ExtendedModelResponse(response)
        relay = relays[-1]
        if response.structured_response is not None:
            relay.end_with(response.result)
        # A message with a known id takes the place of the state's.
        response = replace(response, result=[*relay.edited, *response.result])
        return ExtendedModelResponse(response, Command(update={STAMP: stamp}))


class _StandIn:
    """Passes for the model, whose class and profile LangChain reads, until the agent binds it.

    So plugins see the request with its output tools, and mend a reply before LangChain parses it.
    """

    def __init__(self, model: Any, bind: Callable[[list[Any], Json], Relay]) -> None:
        self._stood_for = model
        self._bind = bind

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stood_for, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stood_for)

    def bind_tools(self, tools: list[Any], **settings: Any) -> Relay:
        return self._bind(tools, settings)

    def bind(self, **settings: Any) -> Relay:
        return self._bind([], settings)
