"""Reads what the engine must know about one of pydantic-ai's requests."""

from contextlib import suppress
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestContext


def step_options(context: ModelRequestContext) -> dict[str, Any]:
    """Keyword arguments for `Run.step`."""
    return {
        "allowed_tools": _allowed_tools(context),
        "wants_json": _wants_json(context),
        "signs_reasoning": context.model.system == "anthropic",
        "streamed": context.streaming,
        "resumes": context.attempt > 1 or isinstance(context.messages[-1], ModelResponse),
    }


def _allowed_tools(context: ModelRequestContext) -> frozenset[str] | None:
    choice = (context.model_settings or {}).get("tool_choice")
    if choice is None or choice in ("auto", "required"):
        return None
    if isinstance(choice, list):
        return frozenset(choice)
    outputs = (tool.name for tool in context.model_request_parameters.output_tools)
    return frozenset([*getattr(choice, "function_tools", ()), *outputs])


def _wants_json(context: ModelRequestContext) -> bool:
    parameters = context.model_request_parameters
    if parameters.output_mode == "auto":
        with suppress(UserError):  # The request itself will raise it.
            _, parameters = context.model.prepare_request(context.model_settings, parameters)
    return parameters.output_mode in ("native", "prompted")
