"""Whose conversation a request belongs to, and the keys of its history's links."""

import hashlib
import hmac
from collections.abc import Mapping

from dsh_core.frontends.gateway.chat import Chat, canonical, digest

DSH_SESSION_HEADER = "x-deepseek-harness-session-id"
_SESSION_HEADERS = (DSH_SESSION_HEADER, "x-session-id", "x-claude-code-session-id")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


class Identity:
    def __init__(self, chat: Chat, headers: Mapping[str, str], target: str, salt: bytes) -> None:
        """`target` is the upstream URL, with any query: some providers take the key there."""
        name = _session_name(chat, headers)
        secrets = [headers.get(header) for header in _KEY_HEADERS]
        seed = hmac.digest(salt, canonical([target, secrets, name]), "sha256")
        tools = sorted(tool.name for tool in chat.tools)
        self.setup = digest(canonical([chat.body.get("model"), chat.system, tools]))
        """What else the model was given. Two conversations may differ in nothing but this."""
        # Subagents and side requests may share a name, but have other tools or instructions.
        self.head_key = next_key(seed, digest(canonical(tools or chat.system))) if name else None
        """Of the latest link of a named session."""
        self.keys = [key := next_key(seed, "history")]
        """Entry N stands for the first N items."""
        self.keys += [key := next_key(key, item.digest) for item in chat.items]


def next_key(key: bytes, item_digest: str) -> bytes:
    return hashlib.sha256(key + item_digest.encode()).digest()


def _session_name(chat: Chat, headers: Mapping[str, str]) -> str | None:
    for header in _SESSION_HEADERS:
        if name := headers.get(header):
            return name + headers.get("x-claude-code-agent-id", "")
    # Claude Code writes `…_session_<id>` or JSON with a `session_id`. A bare user id is no session.
    metadata = chat.body.get("metadata")
    user = metadata.get("user_id") if isinstance(metadata, dict) else None
    return user if isinstance(user, str) and "session_" in user else None
