"""What a tool call is about, read from its arguments."""

import re
from collections.abc import Iterator

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import ToolCall
from dsh_core.model.text import clip

_SUBJECT_CHARS = 160
_PATH_CHARS = 300
_PATH_KEY = re.compile(r"path|file|dir", re.IGNORECASE)
_SUBJECT_KEY = re.compile(r"command|cmd|pattern|query|url", re.IGNORECASE)


def subject_of(call: ToolCall, project: str) -> str:
    """Its command, query or path, or else its first text. Paths start at the project."""
    texts = text_arguments(call)
    ranked = sorted(
        texts, key=lambda key: (not _SUBJECT_KEY.search(key), not _PATH_KEY.search(key))
    )
    subject = " ".join(texts[ranked[0]][:1000].split()) if ranked else ""
    return clip(subject.replace(f"{project}/", "") if project else subject, _SUBJECT_CHARS)


def paths_in(call: ToolCall) -> Iterator[str]:
    for key, text in text_arguments(call).items():
        if _PATH_KEY.search(key) and len(text) <= _PATH_CHARS and "\n" not in text:
            yield text


def readable_arguments(call: ToolCall) -> str:
    """One after another, and without JSON's escapes. Broken ones stay as they were written."""
    lines = (
        f"{key}: {value if isinstance(value, str) else dump_json(value).decode()}"
        for key, value in _arguments(call).items()
    )
    return "\n".join(lines) or call.arguments


def text_arguments(call: ToolCall) -> dict[str, str]:
    items = _arguments(call).items()
    return {key: value for key, value in items if isinstance(value, str) and value}


def _arguments(call: ToolCall) -> Json:
    try:
        arguments = load_json(call.arguments)
    except InputError:
        return {}
    return arguments if isinstance(arguments, dict) else {}
