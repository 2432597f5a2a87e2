"""Says what a call does, from the shape of its arguments, since each agent has its own tools."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

from dsh_core import InputError, ToolCall, load_json

Kind: TypeAlias = Literal["read", "search", "edit", "command", "other"]

ARGUMENT_DEPTH = 8
"""Values that are nested deeper than this are left alone."""

_PATH_FIELD = re.compile(r"(?i)(?:path|file|filename|file_name)s?$")
_COMMAND_FIELD = re.compile(r"(?i)(?:command|cmd|commands|command_?line|script)$")
_QUERY_FIELD = re.compile(r"(?i)(?:pattern|query|regex|url|skill|description)$")
_PATTERN_FIELD = re.compile(r"(?i)(?:pattern|regex)$")
_NEW_TEXT_FIELD = re.compile(r"(?i)new|content|file_?text|patch|diff|replacement|insert")
_OLD_TEXT_FIELD = re.compile(r"(?i)old|search|find")
_SHELL_TOOL = re.compile(r"(?i)bash|shell|exec|terminal|command|stdin|pwsh")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File:|\+\+\+) +(.+)", re.MULTILINE)
_FILE_IN_COMMAND = re.compile(
    r"(?<![\w./@~-])(?:[\w./@~-]{1,300}\.[A-Za-z]\w{0,9}|[\w./@~-]{0,300}\.\w{1,20}rules)\b"
)
_SHOWS_FILES = re.compile(
    r"""
    (?: ^ | [;&(\n'"] | \|\| | \s(?:do|then|xargs|sudo|-exec|-l?c|-Command) \s ) \s*
    (?: \w+=\S*+ \s+ )*+ (?: (?:/usr)? /bin/ )?
    (?: jq | yq | cat | bat | nl | sed | awk | head | tail | less | more | type | Get-Content
      | diff | git \s+ (?:\S+\s+){0,3}? (?:diff|show|blame)
      | (?P<search> e?grep | rg | git \s+ grep ) ) \b
    # In a container, on another machine, or from a script.
    | [^|\s] [ ] cat [ ] | print\( [^\n]{0,200}? \.read(?:_text)?\(\)
    """,
    re.VERBOSE,
)
_CHANGE_FOLDER = re.compile(r"^cd +\S+ *(?:&&|;) *")
_COMMAND_CHARS = 2000
"""What follows in a longer command is a file's body or a script."""


class CallFacts(NamedTuple):
    tool: str
    kind: Kind
    """A command that prints files is a `read`, and one that applies a patch is an `edit`."""
    subject: str = ""
    """The call's paths, its command or its query."""
    paths: tuple[str, ...] = ()

    @property
    def files(self) -> frozenset[str]:
        """The paths without their folders, since one file goes by absolute and relative paths."""
        return frozenset(map(file_name, self.paths))


UNKNOWN_CALL = CallFacts("tool", "other")


def file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def facts_of(call: ToolCall) -> CallFacts:
    values = list(strings_in(arguments_of(call)))
    paths = [text for field, text in values if is_path_field(field) and len(text) < 1000]
    patched = [path for _, text in values for path in patched_files(text)]
    if patched and not paths:
        return CallFacts(call.name, "edit", " ".join(patched), tuple(patched))
    command = " ".join(text for field, text in values if _COMMAND_FIELD.match(field))
    # An editor's `command` is a single word, such as `view`, beside a path.
    if command and not (paths and command.isidentifier()):
        return _command_facts(call.name, command[:_COMMAND_CHARS])
    if paths and any(_NEW_TEXT_FIELD.match(field) for field, _ in values):
        return CallFacts(call.name, "edit", " ".join(paths), tuple(paths))
    query = next((text for field, text in values if _QUERY_FIELD.match(field)), "")
    if any(_PATTERN_FIELD.match(field) for field, _ in values):
        return CallFacts(call.name, "search", query, tuple(paths))
    if paths:
        return CallFacts(call.name, "read", " ".join(paths), tuple(paths))
    return CallFacts(call.name, "command" if _SHELL_TOOL.search(call.name) else "other", query)


class KnownCalls:
    """Works out each call of a session once, though a batch has its messages read again."""

    def __init__(self) -> None:
        self._facts: dict[tuple[str, str], CallFacts] = {}

    def facts_of(self, call: ToolCall) -> CallFacts:
        key = call.name, call.arguments
        if key not in self._facts:
            self._facts[key] = facts_of(call)
        return self._facts[key]


def _command_facts(tool: str, command: str) -> CallFacts:
    subject = _CHANGE_FOLDER.sub("", command)
    programs = list(_SHOWS_FILES.finditer(command))
    if not programs:
        return CallFacts(tool, "command", subject)
    kind: Kind = "search" if all(program["search"] for program in programs) else "read"
    return CallFacts(tool, kind, subject, tuple(_FILE_IN_COMMAND.findall(subject)))


def patched_files(text: str) -> list[str]:
    """The files that `text` changes, if it is a patch."""
    if "*** Begin Patch" not in text and "\n@@ " not in text:
        return []
    return [path.strip() for path in _PATCHED_FILE.findall(text)]


def is_path_field(field: str) -> bool:
    return bool(_PATH_FIELD.search(field))


def is_command_field(field: str) -> bool:
    return bool(_COMMAND_FIELD.match(field))


def is_old_text_field(field: str) -> bool:
    """Whether an argument holds text to look for, and not text to write."""
    return bool(_OLD_TEXT_FIELD.match(field))


def arguments_of(call: ToolCall) -> Any:
    """The parsed arguments, or None if they are not JSON."""
    try:
        return load_json(call.arguments)
    except (InputError, RecursionError):
        return None


def strings_in(
    value: Any, field: str = "", depth: int = ARGUMENT_DEPTH
) -> Iterator[tuple[str, str]]:
    """Each string in a JSON value, with the name of the field that holds it."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, dict) and depth:
        for name, item in value.items():
            yield from strings_in(item, name, depth - 1)
    elif isinstance(value, list) and depth:
        for item in value:
            yield from strings_in(item, field, depth - 1)
