"""The dialects that name each parameter in a tag of a fixed kind."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dsh_thinking_guard.dialects.dialect import NAME, UNREADABLE, Call, Calls, Dialect, Source
from dsh_thinking_guard.dialects.elements import Elements
from dsh_thinking_guard.dialects.json_calls import read_arguments
from dsh_thinking_guard.dialects.literals import parse_json
from dsh_thinking_guard.dialects.values import typed
from dsh_thinking_guard.dialects.wrappers import DSML, HUNYUAN
from dsh_thinking_guard.markup.cursor import GAP, Token

KEY = r"(?P<key>[^\s\"'<>]{1,128})"
_QUOTE = "[\"']?"
_SPACE = r"\s{1,8}"
_FAMILY = f"(?:{DSML}|steptml:|atem:)?"
_NAMED = f"{_SPACE}name={_QUOTE}{KEY}{_QUOTE}"
_TYPED = f"(?:{_SPACE}string={_QUOTE}(?:[Tt]rue|[Ff]alse){_QUOTE})?"
_PARAMETER = f"parameter{_TYPED}{_NAMED}{_TYPED} ?(?P<empty>/)?>"
_INVOKE = f"<{_FAMILY}invoke{_SPACE}name={_QUOTE}(?P<name>{NAME}){_QUOTE} ?(?P<empty>/)?>"
_INVOKE_END = f"</{_FAMILY}invoke{GAP}>"

_DECLARED_TYPE = re.compile(rf"\sstring={_QUOTE}(true|false)", re.IGNORECASE)
_FRAME = re.compile(r"\A\r?\n|\r?\n\Z")
_CDATA = re.compile(r"\s*<!\[CDATA\[(.*)\]\]>\s*", re.DOTALL)


def _by_string_attribute(tag: re.Match[str], text: str, schema: object) -> Any:
    declared = _DECLARED_TYPE.search(tag[0])
    if not declared:
        return typed(text, schema)
    if tag["empty"]:
        return typed(declared[1], schema)  # With no content, the attribute is the value.
    return text if declared[1].lower() == "true" else parse_json(text, text)


def _by_type_attribute(tag: re.Match[str], text: str, schema: object) -> Any:
    if not tag["type"]:
        return typed(text, schema)
    return text if tag["type"] == "string" else parse_json(text, text)


def unframed(tag: re.Match[str], text: str, schema: object) -> Any:
    """One line break at each end belongs to the tags."""
    return typed(_FRAME.sub("", text), schema)


def _without_cdata(tag: re.Match[str], text: str, schema: object) -> Any:
    section = _CDATA.fullmatch(text)
    return typed(section[1].replace("]]]]><![CDATA[>", "]]>") if section else text, schema)


_PLAIN_VALUES = Elements(
    call=_INVOKE,
    call_end=_INVOKE_END,
    value=f"<{_FAMILY}{_PARAMETER}",
    value_end=f"</{_FAMILY}parameter ?>",
    decode=_by_string_attribute,
)
# Plain tags inside a DSML value are content, but a plain opener may have a DSML closer.
_DSML_VALUES = replace(
    _PLAIN_VALUES,
    value=f"<{DSML}{_PARAMETER}",
    value_end=f"</{DSML}parameter ?>",
)
_ATTRIBUTE_VALUES = Elements(
    call=_INVOKE,
    call_end=_INVOKE_END,
    value=f'<{_FAMILY}(?:invoke|parameter){_NAMED}{_TYPED} (?:string|value)="',
    value_end='" ?/>',
)
_NAME_ELEMENT = replace(
    _PLAIN_VALUES,
    call=f"<function>{GAP}<name>(?P<name>{NAME})</{_FAMILY}name>",
    call_end=f"</{_FAMILY}(?:invoke|function)>",
)


def _read_invoke(source: Source, opener: re.Match[str]) -> Calls:
    """The first tag inside an invoke shows how its values are written."""
    cursor = source.cursor
    if opener["empty"]:
        return (Call(opener["name"], {}),)
    if (yield from cursor.skip_space()) == "{":
        calls = yield from read_arguments(source, opener["name"])
        yield from cursor.skip_space()
        return calls if (yield from cursor.accept(_PLAIN_VALUES.call_end_tag)) else ()
    for elements in (_DSML_VALUES, _PLAIN_VALUES):
        if (yield from cursor.peek(elements.value_tag)):
            return (yield from elements.read(source, opener))
    return (yield from _ATTRIBUTE_VALUES.read(source, opener))


_ARG_KEY = f"</?arg_key{HUNYUAN}>"
_GLM = Elements(
    call=f"<tool_call{HUNYUAN}>{GAP}(?P<name>{NAME}){GAP}(?:<tool_sep{HUNYUAN}>)?",
    call_end=f"</tool_call{HUNYUAN}>",
    # Models repeat the key's tags, or the whole key.
    value=f"<arg_key{HUNYUAN}>(?:[^<>]{{0,128}}{_ARG_KEY}{GAP}){{0,3}}{GAP}{KEY}"
    f"(?:{GAP}{_ARG_KEY}){{1,4}}{GAP}<arg_value{HUNYUAN}>",
    value_end=f"</arg_value{HUNYUAN}>",
)


def _read_glm(source: Source, opener: re.Match[str]) -> Calls:
    source.cursor.at = opener.start("next")
    return _GLM.read(source, opener)


_MINICPM = Elements(
    call=f'<function name="(?P<name>{NAME})">',
    call_end="</function>",
    value=f"<param{_NAMED}>",
    value_end="</param>",
    decode=_without_cdata,
)


def _plain_xml(opener: str, read: Callable[[Source, re.Match[str]], Calls]) -> Dialect:
    """Ordinary XML has these elements too, so with no wrapper or mark they must fit the tool."""

    def read_if_fits(source: Source, found: re.Match[str]) -> Calls:
        calls = yield from read(source, found)
        is_plain = found[0].startswith(("<invoke", "<function"))
        return (UNREADABLE,) if is_plain and not all(map(source.fits, calls)) else calls

    return Dialect(Token(opener), read_if_fits)


_OTHERS = (
    Elements(  # Qwen, Seed-OSS
        call=f"<function=(?P<name>{NAME})>",
        call_end="</function>",
        value=f"<parameter={KEY}>",
        value_end="</parameter>",
        decode=unframed,
        bare_end=f"</function>{GAP}</(?:seed:)?tool_call>",
    ),
    Elements(  # Kimi K3
        call=rf'<\|open\|>call tool="(?P<name>{NAME})"(?: index="\d{{1,6}}")?<\|sep\|>',
        call_end=r"<\|close\|>call<\|sep\|>",
        value=rf'<\|open\|>argument key="{KEY}"(?: type="(?P<type>\w{{1,16}})")?<\|sep\|>',
        value_end=r"<\|close\|>argument<\|sep\|>",
        decode=_by_type_attribute,
    ),
    Elements(  # An imitation of a flattened history
        call=f'<call_record tool="(?P<name>{NAME})">',
        call_end="</call_record>",
        value=f"<parameter{_NAMED}>",
        value_end="</parameter>",
    ),
)

DIALECTS = (
    _plain_xml(_INVOKE, _read_invoke),
    _plain_xml(_MINICPM.call, _MINICPM.read),
    _plain_xml(_NAME_ELEMENT.call, _NAME_ELEMENT.read),
    # Its opener is also a wrapper's, so the next tag has to be seen too.
    Dialect(Token(f"{_GLM.call}{GAP}(?P<next><arg_key|</tool_call)"), _read_glm),
    *(Dialect(Token(elements.call), elements.read) for elements in _OTHERS),
)
