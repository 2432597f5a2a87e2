"""What a response holds beside its output: its settings, its usage and how it ended."""

import secrets
import time

from dsh_core.engine import Step
from dsh_core.formats.responses_tools import without_tools
from dsh_core.frontends.gateway.protocols.relay import summed, usage_to_report
from dsh_core.frontends.gateway.protocols.responses.request import ResponsesRequest
from dsh_core.model.chunks import Finish
from dsh_core.model.jsonio import Json

_OUTPUT_KEYS = ("output_tokens", "output_tokens_details", "cost", "cost_details")
_NO_USAGE = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}


class Envelope:
    def __init__(self, request: ResponsesRequest) -> None:
        self.own_id = f"resp_{secrets.token_hex(24)}"
        self._request = request
        self._added_tools: set[str] = set()
        self._earlier_usage: Json = {}

    def begin_round(self, step: Step, last_usage: Json) -> None:
        offered = {tool.name for tool in step.request.tools}
        self._added_tools |= offered - self._request.declared.schemas.keys()
        self._earlier_usage = summed(self._earlier_usage, last_usage)

    def own(self) -> Json:
        """For a response that the gateway writes itself."""
        body = self._request.body
        return {
            "id": self.own_id,
            "object": "response",
            "created_at": int(time.time()),
            "model": self._request.model,
            "status": "completed",
            "output": [],
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "tool_choice": body.get("tool_choice") or "auto",
            "tools": body.get("tools") or [],
            "usage": _NO_USAGE,
        }

    def with_clients_settings(self, response: Json) -> Json:
        """A response repeats the request's settings, and the client must see its own."""
        response = dict(response)
        if isinstance(tools := response.get("tools"), list):
            response["tools"] = without_tools(tools, self._added_tools)
        if response.get("tool_choice") == "none" and self._request.tools:
            response["tool_choice"] = self._request.body.get("tool_choice") or "auto"
        return response

    def with_usage(self, response: Json, last: Json, is_own: bool) -> Json:
        """`last` is the last round's. Clients read the usage of a response without a check."""
        earlier = self._earlier_usage
        if not (earlier or is_own):
            return response
        usage = usage_to_report(earlier, last or _NO_USAGE, _OUTPUT_KEYS)
        if "total_tokens" in usage:
            usage["total_tokens"] = summed(earlier.get("output_tokens"), usage["total_tokens"])
        return response | {"usage": usage}


def with_finish(response: Json, finish: Finish) -> Json:
    """A plugin's `Stop` may have ended it otherwise than the provider did."""
    if "sentAs" in (finish.detail or {}) or finish.failed:  # The provider gave a reason.
        return response
    if finish.kind == "max-tokens":
        reason = {"reason": "max_output_tokens"}
        return response | {"status": "incomplete", "incomplete_details": reason}
    if response.get("status") in (None, "completed"):
        return response
    return response | {"status": "completed", "incomplete_details": None}
