"""What a frontend says about one request."""

from collections.abc import Hashable
from dataclasses import dataclass

from dsh_core.model.jsonio import Json
from dsh_core.model.requests import Purpose


@dataclass(frozen=True, kw_only=True)
class StepOptions:
    """The keyword arguments of `Run.step`."""

    allowed_tools: frozenset[str] | None = None
    """What `tool_choice` lets the model call: None for any."""
    wants_json: bool = False
    """The client will parse the reply's text as one document."""
    signs_reasoning: bool = False
    """The reply's reasoning will be signed."""
    cache_seconds: float | None = None
    """The lifetime that the client asks of the prompt cache, if it names one."""
    max_tokens: int | None = None
    """The client's limit on the reply, if the frontend knows it."""
    thinks: bool = True
    """False where the request switches thinking off."""
    streamed: bool = True
    """False where the client gets no call before the reply has ended."""
    purpose: Purpose = "step"
    """Anything but `step` injects nothing, and leaves the reply as it is."""
    resumes: bool = False
    """The step is under way already, as for a retry, so nothing is injected."""
    offers_plugin_tools: bool = True
    """False where the client could not cope with a reply that takes several rounds."""
    leaves_signed_alone: bool = False
    """Change no request for a model that ties its thinking to the history."""
    fits_window: bool = False
    """For a summary: give the originals as far as the window allows, and shorten what it must."""
    made_call_fields: Json | None = None
    """Fields that the provider demands on a call, for those that plugins make."""
    setup: Hashable = None
    """Tells clients apart, so that what a route refuses from one is not held against another."""
