"""How providers word each kind of error."""

import re

from dsh_core.model.provider_error import ErrorKind

_WORDINGS: dict[ErrorKind, str] = {
    "size": r"context (length|size|window)|prompt is too long|image exceeds|too.large",
    "signature": r"signature",
    "reasoning": r"must be passed back",
    "pairing": r"tool_result|tool_call_id|no results|has no call",
    "roles": r"must alternate|role",
    "tools": r"tools",
    "other": r"temperature|top_p|max_tokens|credit balance",
}


def kind_of_wording(text: str) -> ErrorKind | None:
    return next((kind for kind, words in _WORDINGS.items() if re.search(words, text)), None)


def token_counts(text: str) -> tuple[int | None, int | None]:
    return None, None
