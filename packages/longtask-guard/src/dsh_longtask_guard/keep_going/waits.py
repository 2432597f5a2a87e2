"""Recognises steps that are right to repeat with the same result: waits, polls and key presses."""

import re
from collections.abc import Sequence

from dsh_core import Message, ToolCall
from dsh_longtask_guard.context_size.calls import (
    arguments_of,
    facts_of,
    is_command_field,
    strings_in,
)

_COMMAND_CHARS = 2000
_STATUS_CHARS = 3000
_STATUS_FILE_CHARS = 300
_ACKNOWLEDGEMENT_CHARS = 120

_WAITING_TOOL = re.compile(
    r"""
    sleep | wait | poll | watch | monitor | listen | receive | pause | delay | stdin | inbox
    | (?:bash|shell|task|job|command|terminal|process|agent) _? (?:output|status|log|result)
    | (?:read|check|get) _? (?:bash|shell|job|terminal|process|messages)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WAITING_COMMAND = re.compile(
    r"""
    (?<![\w/]) (?: u?sleep | a?wait | inotifywait | watch | poll | setTimeout ) (?![^\W_]|\.\w|/)
    | /bin/sleep | /(?:wait|poll)[\w-]*\.sh | \btimeout(?:\.exe)? [ ] /t | \bping [ ] -[nc]
    | \btail [ ] [^|;&\n]{0,40}? -f\b | --follow | rollout [ ] status | \bread [ ] -t
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SEARCH = re.compile(r"""\b(?:e?grep|rg)\b(?:"[^"\n]*"|'[^'\n]*'|[^|;&\n])*+""")
_WAITING_FIELD = re.compile(r"(?i)wait|sleep|delay|poll|block$")
_LISTS_TASKS = re.compile(r"(?i)todo|update_plan")
_ACTION_FIELDS = ("action", "operation", "op", "type", "mode", "method")
_ADDS_UP = re.compile(
    r"""
    press | click | scroll | swipe | append | (?:in|de)crement | advance
    | (?<![a-z]) (?: tap | keys? | step | next | move | tick | undo | pop ) (?![a-z])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_COMMAND_ADDS_UP = re.compile(r">>|xdotool|send-keys|adb shell input")
_PART_DONE = re.compile(
    r"(?i)(?<![\d.])\d\d?(?:\.\d+)? ?%|\d ?(?:of|/) ?\d+ [a-z ]{0,20}(?:done|ready|complete)"
)
_UNDER_WAY = re.compile(
    r"""
    (?<![a-z]) (?: pending | queued | in[ _-]?progress | waiting | under[ ]?way | not[ _]?ready
        | not [ ] (?:yet|finished|done|complete) | no [ ] new | ContainerCreating
        | eta (?![a-z]) | remaining
        | still [ ] \w+ing | (?:try|check) [ ] (?:again|back) [ ] (?:later|in) )
    # These also begin a line such as "Running 12 tests", so they count only as a state.
    | (?: running | building | starting | processing | deploying | provisioning | creating
        | initiali[sz]ing | installing | indexing | compiling | loading | syncing | working
        | scheduled | busy ) (?! [ ] [^\s(\d] | [ ] \d+ [ ] tests? | [\w?] )
    | (?:运行|進行|进行|处理|處理|排队|构建|部署|启动|执行|実行|処理|待機)中 | 等待 | 正在 | 尚未
    | 剩余
    | (?:실행|진행|대기)[ ]?중 | en [ ] (?:cours|attente|curso|proceso|progreso|cola|ejecución)
    | pendiente | pendente | em [ ] (?:andamento|execução) | in [ ] (?:corso|attesa|bearbeitung)
    | läuft | ausstehend | wartet | выполняется | ожида | в [ ] (?:процессе|очереди)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SOURCE_FILE = re.compile(r"\.(?:py|[jt]sx?|go|rs|java|kt|rb|php|cs|cpp|[ch]|swift)$")
_FAILURE = re.compile(
    r"(?im)^\W*(?:\w*error|fatal|traceback)\b(?!\W+(?:null|none|false))"
    r"|\b[1-9]\d* (?:failed|failing|errors?)\b"
)


def command_of(call: ToolCall) -> str:
    """The start of the command or code that a call runs, if any."""
    values = strings_in(arguments_of(call))
    texts = (text for field, text in values if is_command_field(field) or field == "code")
    return " ".join(texts)[:_COMMAND_CHARS]


def is_right_to_repeat(calls: Sequence[ToolCall], results: Sequence[Message]) -> bool:
    # A longer file is source code or prose, where a word such as "pending" means nothing.
    reads_files = all(
        facts_of(call).kind in ("read", "search") and not command_of(call) for call in calls
    )
    longest = _STATUS_FILE_CHARS if reads_files else _STATUS_CHARS
    if any(map(_waits, calls)):
        return True
    # A to-do list says "pending" of the model's own work, which no waiting will finish.
    is_own_list = all(_LISTS_TASKS.search(call.name) for call in calls)
    is_source = reads_files and all(_SOURCE_FILE.search(facts_of(call).subject) for call in calls)
    if not (is_own_list or is_source) and any(_says_under_way(m, longest) for m in results):
        return True
    # "OK" after a key press does not show what the press has changed.
    is_blind = all(len(m.text) < _ACKNOWLEDGEMENT_CHARS and not has_failed(m) for m in results)
    return is_blind and any(map(_adds_up, calls))


def _adds_up(call: ToolCall) -> bool:
    """Whether each time it does a little more."""
    return bool(_ADDS_UP.search(_action_of(call)) or _COMMAND_ADDS_UP.search(command_of(call)))


def _waits(call: ToolCall) -> bool:
    command = _SEARCH.sub("", command_of(call))  # To search for "await" is not to wait.
    if _WAITING_TOOL.search(_action_of(call)) or _WAITING_COMMAND.search(command):
        return True
    arguments = arguments_of(call)
    fields = arguments.items() if isinstance(arguments, dict) else ()
    return any(value and _WAITING_FIELD.match(name) for name, value in fields)


def _action_of(call: ToolCall) -> str:
    """The tool's name, and what it is to do if it has several uses."""
    values = strings_in(arguments_of(call))
    return " ".join([call.name, *(text for field, text in values if field in _ACTION_FIELDS)])


def _says_under_way(result: Message, longest: int) -> bool:
    text = result.text
    if len(text) > longest or _FAILURE.search(text):
        return False
    return bool(
        _UNDER_WAY.search(text) or (len(text) <= _STATUS_FILE_CHARS and _PART_DONE.search(text))
    )


def has_failed(result: Message) -> bool:
    return result.is_error or bool(_FAILURE.search(result.text))
