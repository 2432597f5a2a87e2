"""The public API for plugins. Import these names from `dsh_core`."""

from msgspec.structs import replace

from dsh_core.api.bill import Bill, Spend
from dsh_core.api.context import Context, Files, Records
from dsh_core.api.edits import EditLines, ReplaceText
from dsh_core.api.effects import Continue, Deny, Effect, Inject, Retry, Show, Stop
from dsh_core.api.hookspecs import StepInfo, hookimpl
from dsh_core.api.markdown import Markdown, Place
from dsh_core.api.secrets import SECRET_MASK, find_secrets, is_secret_token, mask_secrets
from dsh_core.api.settings import About, RoutePattern, Settings
from dsh_core.api.spec import Finding, Original, PluginSpec
from dsh_core.api.stage import Hold, Output, Stage, new_call, weight
from dsh_core.api.tools import Tool, ToolError
from dsh_core.api.words import Language, Words
from dsh_core.model.chunks import (
    NEW,
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    ReasoningDelta,
    Reclassify,
    TextDelta,
    ToolCallDelta,
    UnknownChunk,
    Usage,
)
from dsh_core.model.errors import InputError
from dsh_core.model.events import Activity, Compaction, Event, Header
from dsh_core.model.history import History
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.meter import RequestMeter, input_cost, shared_prefix
from dsh_core.model.model_info import ModelInfo, Prices, TokenUsage
from dsh_core.model.phrase import Phrase
from dsh_core.model.provider_error import ProviderError
from dsh_core.model.requests import Reply, Request, Route, ToolSchema
from dsh_core.model.text import clip, join_text

__all__ = [
    "NEW",
    "SECRET_MASK",
    "About",
    "Activity",
    "Bill",
    "Block",
    "BlockEnd",
    "BlockStart",
    "Chunk",
    "Compaction",
    "Context",
    "Continue",
    "Deny",
    "EditLines",
    "Effect",
    "Event",
    "Files",
    "Finding",
    "Finish",
    "Header",
    "History",
    "Hold",
    "Inject",
    "InputError",
    "Json",
    "Language",
    "Markdown",
    "Message",
    "ModelInfo",
    "Opaque",
    "Original",
    "Output",
    "Phrase",
    "Place",
    "PluginSpec",
    "Prices",
    "ProviderError",
    "Reasoning",
    "ReasoningDelta",
    "Reclassify",
    "Records",
    "ReplaceText",
    "Reply",
    "Request",
    "RequestMeter",
    "Retry",
    "Route",
    "RoutePattern",
    "Settings",
    "Show",
    "Spend",
    "Stage",
    "StepInfo",
    "Stop",
    "Text",
    "TextDelta",
    "TokenUsage",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolError",
    "ToolSchema",
    "UnknownChunk",
    "Usage",
    "Words",
    "clip",
    "dump_json",
    "find_secrets",
    "hookimpl",
    "input_cost",
    "is_secret_token",
    "join_text",
    "load_json",
    "mask_secrets",
    "new_call",
    "replace",
    "shared_prefix",
    "weight",
]
