"""Takes the markup of a call out of a value, where the server's parser missed the value's end."""

import re
from collections.abc import Callable, Collection

_MARK = r"(?:[｜|]{1,2} ?DSML ?[｜|]{1,2} ?|\w{1,16}:)?"
_CLOSER = r"</[^<>\n]{1,80}>"
_OPENER = (
    rf"""<{_MARK}parameter(?: name=|=)["']?(?P<key>[\w.-]{{1,128}})["']?(?: string="\w+")?>"""
    r"|<arg_key>(?P<glm_key>[\w.-]{1,128})</arg_key>\s*+<arg_value>"
)
_NEXT_VALUE = re.compile(rf"(?P<closer>{_CLOSER})\s*+(?:{_OPENER})")
_CALL_CLOSER = rf"</{_MARK}(?:invoke|function|function_calls|tool_calls?)>"
_END_OF_CALL = re.compile(
    rf"(?P<closer>{_CLOSER})(?:(?:\s*+{_CALL_CLOSER}){{1,3}}|(?<=</arg_value>))\s*+\Z"
)
_LAST_CLOSER = re.compile(rf"(?P<closer>{_CLOSER})\s*+\Z")
_VALUE_CLOSER = re.compile(rf"</{_MARK}(?:parameter|arg_value)>")
_ANY_TAG = re.compile(rf"</?{_MARK}(?:parameter|invoke|function|tool_call|arg_key|arg_value)")


def without_markup(
    key: str, value: str, absent: Collection[str], was_shown: Callable[[str], bool]
) -> dict[str, str] | None:
    """The value and any of the `absent` arguments that it swallowed, or None if it is content.

    It is content where the value has more such markup, as a template does, or where the model has
    been given that markup and may be editing it.
    """
    if "</" not in value:
        return None
    values: dict[str, str] = {}
    at = 0
    for found in _NEXT_VALUE.finditer(value):
        next_key = found["key"] or found["glm_key"]
        is_new = next_key in absent and next_key != key and next_key not in values
        if not is_new or not _closes(found, key) or was_shown(found["closer"]):
            return None
        values[key] = value[at : found.start()]
        key = next_key
        at = found.end()
    end = _END_OF_CALL.search(value, at) or (_LAST_CLOSER.search(value, at) if values else None)
    if end and not _closes(end, key):
        end = None
    if not (end or values) or (end and was_shown(end["closer"])):
        return None
    values[key] = value[at : end.start() if end else len(value)]
    if any(_is_content(name, text) for name, text in values.items()):
        return None
    if "<parameter=" in value or "</function>" in value:  # Qwen puts each value on its own lines.
        return {name: text.removeprefix("\n").removesuffix("\n") for name, text in values.items()}
    return values


def _closes(found: re.Match[str], key: str) -> bool:
    return found["closer"] == f"</{key}>" or bool(_VALUE_CLOSER.fullmatch(found["closer"]))


def _is_content(key: str, text: str) -> bool:
    return not text.strip() or bool(
        _ANY_TAG.search(text) or re.search(f"<{re.escape(key)}\\b", text)
    )
