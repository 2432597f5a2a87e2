"""The public API for frontends. "Writing a frontend" in the manual shows how to use it.

Most need only `Run` and `Step`. One whose agent writes DSH's own events drives a `Session` and
its `Pipeline` instead, and shares the policies.
"""

from dsh_core.engine.asynchronous import AsyncRun
from dsh_core.engine.changes import Append, Change, Compact, Drop, Edit, Prune, diff
from dsh_core.engine.entries import Entry, canonical, digest, entry_of, reply_key
from dsh_core.engine.options import StepOptions
from dsh_core.engine.outcomes import Again, ClientCalls, Done, Failed, Outcome, TurnStoppedError
from dsh_core.engine.policies import MAX_RETRIES, MAX_ROUNDS, plugin_tools
from dsh_core.engine.raw_planner import RawPlanner
from dsh_core.engine.run import Run
from dsh_core.engine.signatures import signatures_in, without_thinking
from dsh_core.engine.step import Step
from dsh_core.engine.view import Outgoing
from dsh_core.engine.worker import Worker
from dsh_core.formats.openai_messages import (
    allowed_tools_from_openai,
    made_call_fields,
    message_from_openai,
    message_to_openai,
    tools_from_openai,
    wants_json_from_openai,
    with_openai_tools,
)
from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.formats.provider_errors import error_from_exception, read_error
from dsh_core.formats.responses_items import is_for_client
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import ENTRY_POINT_GROUP
from dsh_core.runtime.plugins.required import RequiredPluginError
from dsh_core.runtime.plugins.threads import in_thread
from dsh_core.runtime.plugins.tools import ToolResult
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.memory import Snapshot
from dsh_core.runtime.sessions.save_pacer import SavePacer
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.steps.pipeline import Pipeline
from dsh_core.storage.database import StoreError
from dsh_core.storage.home import dsh_home

__all__ = [
    "ENTRY_POINT_GROUP",
    "MAX_RETRIES",
    "MAX_ROUNDS",
    "Again",
    "Append",
    "AsyncRun",
    "Change",
    "ClientCalls",
    "Compact",
    "Done",
    "Drop",
    "Edit",
    "Entry",
    "Failed",
    "Frontend",
    "Host",
    "OpenAIDecoder",
    "Outcome",
    "Outgoing",
    "Pipeline",
    "Prune",
    "RawPlanner",
    "RequiredPluginError",
    "Run",
    "SavePacer",
    "Session",
    "Snapshot",
    "Step",
    "StepOptions",
    "StoreError",
    "ToolResult",
    "TurnStoppedError",
    "Worker",
    "allowed_tools_from_openai",
    "canonical",
    "diff",
    "digest",
    "dsh_home",
    "entry_of",
    "error_from_exception",
    "in_thread",
    "is_for_client",
    "made_call_fields",
    "message_from_openai",
    "message_to_openai",
    "plugin_tools",
    "read_error",
    "reply_key",
    "signatures_in",
    "tools_from_openai",
    "wants_json_from_openai",
    "with_openai_tools",
    "without_thinking",
]
