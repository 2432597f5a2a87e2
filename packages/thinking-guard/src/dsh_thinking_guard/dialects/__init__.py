"""The ways in which models write a tool call as text. To add one, list it in `DIALECTS`."""

import re

from dsh_thinking_guard.dialects import glm, invoke, json_calls, qwen
from dsh_thinking_guard.dialects.dialect import Call
from dsh_thinking_guard.markup.cursor import Token

__all__ = ["CALL_OPENER", "DIALECTS", "WRAPPER", "Call"]

DIALECTS = (
    invoke.INVOKE,
    qwen.QWEN_XML,
    glm.GLM,
    json_calls.HERMES,
    json_calls.DEEPSEEK_V3,
    json_calls.KIMI,
    json_calls.MISTRAL,
    json_calls.HARMONY,
)

CALL_OPENER = Token("|".join(re.sub(r"\?P<\w+>", "?:", d.opener.pattern) for d in DIALECTS))
WRAPPER = Token("|".join(dict.fromkeys(d.wrapper for d in DIALECTS if d.wrapper)))
