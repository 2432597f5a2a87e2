"""The dialects that name the tool in their markup, and give its arguments as JSON."""

import re

from dsh_thinking_guard.dialects.dialect import NAME, UNREADABLE, Call, Calls, Dialect, Source
from dsh_thinking_guard.dialects.literals import parse_loose_json, read_bracketed
from dsh_thinking_guard.dialects.wrappers import deepseek_token
from dsh_thinking_guard.markup.cursor import GAP, Token

_TOOL = f"(?P<name>{NAME})"


def read_arguments(source: Source, name: str) -> Calls:
    text = yield from read_bracketed(source.cursor)
    if text is None:
        return ()
    arguments = parse_loose_json(text)
    return (Call(name, arguments) if isinstance(arguments, dict) else UNREADABLE,)


def _dialect(opener: str, closer: str = "", starts_line: bool = False) -> Dialect:
    """A call is complete when its JSON is, so the closer may be missing."""
    end = Token(closer)

    def read(source: Source, found: re.Match[str]) -> Calls:
        cursor = source.cursor
        cursor.at -= 1
        calls = yield from read_arguments(source, found["name"])
        if closer and (tag := (yield from cursor.peek(end))):
            cursor.at = tag.start("next") if tag.groupdict().get("next") else tag.end()
        return calls

    return Dialect(Token(rf"{opener}{GAP}\{{"), read, "line" if starts_line else "anywhere")


_BEGIN, _SEPARATOR = deepseek_token("call begin"), deepseek_token("sep")
_FENCE = f"{GAP}(?:```(?:json)?)?"
_DEEPSEEK_END = f"(?:{GAP}```)?(?:{GAP}{deepseek_token('call end')})?"

_KIMI_BEGIN = r"<\|tool_call_begin\|>"
_KIMI_SECTION = r"<\|tool_calls?_section_begin\|>"
_KIMI_FILLER = "[^<]{0,120}"
_KIMI = (
    f"(?:(?:{_KIMI_SECTION}{_KIMI_FILLER})?{_KIMI_BEGIN}|{_KIMI_SECTION}){GAP}"
    rf"(?:functions\.)?(?P<name>[\w.-]{{1,128}})(?::\d{{1,6}})?{GAP}"
    r"(?:<\|tool_call_argument_begin\|>)?"
)
_KIMI_END = (
    rf"{GAP}<\|tool_call_end\|>"
    rf"(?:{_KIMI_FILLER}(?P<next>{_KIMI_BEGIN}|<\|tool_calls?_section_end\|>))?"
)

_ROLE = r"<\|start\|>assistant"
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_RECIPIENT = rf"to=functions\.{_TOOL}"
_MESSAGE = r" ?(?:<\|constrain\|> ?)?(?:json|code)? ?<\|message\|>"
_HARMONY_END = rf"{GAP}<\|(?:call|end|return)\|>"

DIALECTS = (
    _dialect(f"{_BEGIN}{GAP}function{_SEPARATOR}{GAP}{_TOOL}{_FENCE}", _DEEPSEEK_END),  # V3, R1
    _dialect(f"{_BEGIN}{GAP}{_TOOL}{GAP}{_SEPARATOR}{_FENCE}", _DEEPSEEK_END),  # V3.1
    _dialect(_KIMI, _KIMI_END),
    _dialect(rf"\[TOOL_CALLS\]{GAP}{_TOOL}(?:\[CALL_ID\]\w{{1,64}})?{GAP}(?:\[ARGS\])?"),  # Mistral
    # Harmony names the recipient after the channel or after the role, which the prompt may hold.
    _dialect(f"(?:{_ROLE})?{_CHANNEL} {_RECIPIENT}(?:{_CHANNEL})?{_MESSAGE}", _HARMONY_END),
    _dialect(f"{_ROLE} {_RECIPIENT} ?{_CHANNEL}{_MESSAGE}", _HARMONY_END),
    _dialect(f"{_RECIPIENT} ?{_CHANNEL}{_MESSAGE}", _HARMONY_END, starts_line=True),
    _dialect(f"assistant {_RECIPIENT}(?: ?(?:commentary|analysis))?(?: ?json)?", starts_line=True),
    # Imitations of the ways in which clients flatten a history to text.
    _dialect(rf"\[Tool Call: {_TOOL}(?: \(ID: [^\s)]{{0,128}}\))?\]{GAP}Arguments:"),
    _dialect(rf"\[(?:Tool Use|Calling tool): {_TOOL}\(", rf"{GAP}\)\]"),
    _dialect(rf"\[Previous assistant tool use\]{GAP}Tool: {_TOOL}{GAP}Input:"),
)
