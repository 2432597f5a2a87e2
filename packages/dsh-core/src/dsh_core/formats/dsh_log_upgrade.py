"""Gives the events of log formats 0 to 3 the shape of format 4. Each keeps its seq."""

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import PLUGIN_SOURCE

# Up to format 3, DSH's own components signed their messages as plugins.
_RENAMED_SOURCES = {
    "compact": "compact-checkpoint",
    "dsh-compaction-basic": "compact-basic",
    "tools-code-mode": "ptc-mode",
    "tools-ptc": "ptc-mode",
    "@deepseek-ai/dsh-system-prompt": "runtime-context",
}
_OWN_SOURCES = frozenset(
    {
        *("agent-instructions", "agent-message", "coordinator", "cordis-host-runner", "goal"),
        *("dsh-session-title-llm", "hooks-claude-code", "hooks-codex", "model-selection"),
        *("plan-mode", "repeat-tool-reminder", "schedule", "session-reference", "skill-catalog"),
        *("skill-invocation", "subagent-report", "subagent-settled", "team-message", "webhook"),
        *("time-context", "tmux-context", "tool-cordis", "tool-goal", "tool-jobs", "user-approval"),
    }
)


def upgrade_event(raw: Json) -> None:
    """In place. What is malformed raises what indexing it raises."""
    kind = raw["type"]
    if kind.startswith("compact/"):
        raw["type"] = kind.replace("compact/", "compaction/")
    if (operation := raw.get("surfaceOp")) is None:
        return
    if isinstance(operation, dict) and "start" in operation:
        raw["surfaceOp"] = {"startSeq": operation["start"], "endSeq": operation["end"]}
    if kind == "steering/message":
        raw["type"], raw["data"] = "user/message", raw["data"].get("message", raw["data"])
    data = raw["data"]
    if kind == "assistant/message":
        raw.pop("sourceEventSeqs", None)  # Its chunks, which are events no more.
        if "message" not in data:
            source = {"kind": "model"}
            data["message"] = {
                "role": "assistant",
                "content": data.pop("content"),
                "source": source,
            }
    elif kind == "tool/result":
        data["message"] = _tool_message(data)
    else:
        _name_source(data.get("message", data))


def upgrade_message(raw: Json) -> Json:
    """The same for a message that stands outside any event, as in a request."""
    content = raw["content"]
    if content and content[0]["type"] == "tool-result":
        return _tool_message({"message": raw})
    _name_source(raw)
    return raw


def _tool_message(data: Json) -> Json:
    """A result was a user message around one block, and at first only fields of the event."""
    if (wrapper := data.get("message")) is None:
        result = {"toolCallId": data["callId"], "isError": data["isError"]}
        return {
            "role": "tool",
            "source": {"kind": "tool"},
            "content": data.pop("content"),
            **result,
        }
    block = wrapper["content"][0]
    result = {key: block[key] for key in ("toolCallId", "content", "isError") if key in block}
    return {**wrapper, "role": "tool", **result}


def _name_source(message: Json) -> None:
    source = message.get("source")
    if isinstance(source, dict) and source.get("kind") == "plugin":
        name = source.pop("plugin")
        if message.get("role") == "system":
            source["kind"] = "system-prompt"
        else:
            other = name if name in _OWN_SOURCES else PLUGIN_SOURCE + name
            source["kind"] = _RENAMED_SOURCES.get(name, other)
