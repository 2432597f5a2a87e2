"""Tells what a person typed from what a client sent in the user's role."""

import re

from dsh_core import Message, Text

_CLIENT_ELEMENT = re.compile(
    r"""
    < (?P<name>
        system[-_](?:reminder|message|notification) | environment_(?:context|details)
      | (?:task|subagent)[-_]notification | teammate-message | [a-z-]{1,24}-hook
      | local-command-\w{1,12} | bash-(?:input|stdout|stderr) | user_shell_command
      | ide_\w{1,24} | user_instructions | turn_aborted | uploaded_files | attached_files
      | (?:tool|function)_(?:result|response|output)s? | file_content
      | skill(?:_content)? (?=[ ]name=|>\n<name>) | file (?=[ ](?:name|path)=)
    ) (?:[ ][^<>\n]{0,400}+)? >
    """,
    re.VERBOSE,
)
_USER_ELEMENT = re.compile(r"<(user_(?:query|message|request)|task)>(.*)</\1>", re.DOTALL)
# People write <task> or <coding_rules>. Any other name of several words is a program's.
_OTHER_ELEMENT = re.compile(
    r"<(?![\w-]{0,40}(?:rules|guidelines|requirements|constraints)>)"
    r"([a-z]++[-_][\w-]++)[ >].*</\1>",
    re.DOTALL,
)
_CLIENT_OPENING = re.compile(
    r"""
    # Instructions that the client loaded.
      \#[ ]AGENTS\.md[ ]instructions | Base[ ]directory[ ]for[ ]this[ ]skill
    | This[ ]is[ ]the[ ]Gemini[ ]CLI | Caveat:[ ]The[ ]messages[ ]below
    # Summaries, and requests for one.
    | This[ ]session[ ]is[ ]being[ ]continued | Another[ ]language[ ]model[ ]started
    | The[ ]conversation[ ]history[ ]before[ ]this[ ]point
    | Summary[ ]of[ ](?:the[ ])?(?:earlier[ ]|previous[ ])?conversation
    | Your[ ]task[ ]is[ ]to[ ]create[ ]a[ ]detailed[ ]summary
    | You[ ]are[ ]performing[ ]a[ ]CONTEXT[ ]CHECKPOINT | What[ ]did[ ]we[ ]do[ ]so[ ]far\?\Z
    # Nudges and status lines.
    | Continue[ ]if[ ]you[ ]have[ ]next[ ]steps | Continue[ ]from[ ]where[ ]you[ ]left[ ]off\.\Z
    | \w{1,24}[ ]hook[ ](?:feedback|additional[ ]context): | Tool[ ]loaded\.\Z
    | Full[ ]transcript[ ]available[ ]at: | Read[ ]the[ ]output[ ]file[ ]to[ ]retrieve
    | \[[^\[\]\n]{1,300}+\]\Z
    """,
    re.VERBOSE,
)
_TOOL_OUTPUT = re.compile(
    r"""
    ^ (?: Called[ ]the[ ]\w{1,40}[ ]tool[ ]with[ ]the[ ]following[ ]input
        | Result[ ]of[ ]calling[ ]the[ ]\w{1,40}[ ]tool
        | The[ ]following[ ]tool[ ]was[ ]executed[ ]by[ ]the[ ]user
        | ---[ ]Content[ ]from[ ]referenced[ ]files
        | \[ \w{1,40} (?:[ ]for[ ][^\n]{1,300}?)? \][ ]Result:
        | Attached[ ](?:image\(s\)|media)[ ]from[ ]tool[ ]result )
    | \A (?: OBSERVATION: | Observation: | Tool[ ](?:result|output): | <returncode>
           | Ran[ ]`[^\n]{1,2000}`\n )
    """,
    re.VERBOSE | re.MULTILINE,
)
_REQUEST_HEADING = "## My request for Codex:"
_COMMAND = re.compile(r"^\s{0,40}<command-name>(/[^<\n]{1,200}+)</command-name>", re.MULTILINE)
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_CLIENT_COMMANDS = ("/compact", "/clear", "/model", "/config", "/resume", "/rename", "/effort")


def is_from_user(message: Message) -> bool:
    """Whether it came as the user's, and not from a plugin, a summary or the runtime."""
    return message.role == "user" and message.source_kind in ("", "user")


def expands(message: Message) -> bool:
    """Whether it is only a slash command, whose template the client sends next."""
    text = message.text.rstrip()
    command = _COMMAND.search(text)
    if command is None or command[1] in _CLIENT_COMMANDS:
        return False
    return text.endswith(("</command-name>", "</command-args>"))


def typed_text(message: Message) -> str:
    """The person's part of a message, which may be nothing."""
    parts = []
    for block in message.content:
        if not isinstance(block, Text):
            continue
        text = _without_client_elements(block.text).strip()
        # What follows a command or an attachment, in any block, is the client's.
        if command := _COMMAND.search(text):
            parts.append(_command_line(command[1], text))
            break
        if output := _TOOL_OUTPUT.search(text):
            parts.append(_unwrapped(text[: output.start()].strip()))
            break
        parts.append(_unwrapped(text))
    return "\n".join(filter(None, parts))


def _unwrapped(text: str) -> str:
    if _REQUEST_HEADING in text:
        return text.rpartition(_REQUEST_HEADING)[2].strip()
    if wrapped := _USER_ELEMENT.fullmatch(text):
        return wrapped[2].strip()
    if _CLIENT_OPENING.match(text) or _OTHER_ELEMENT.fullmatch(text):
        return ""
    return text


def _command_line(name: str, text: str) -> str:
    start = text.find("<command-args>")
    arguments = _COMMAND_ARGUMENTS.match(text, max(start, 0))
    if name in _CLIENT_COMMANDS or not (arguments and arguments[1].strip()):
        return ""
    return f"{name} {arguments[1].strip()}"


def _without_client_elements(text: str) -> str:
    kept = []
    done = 0
    last_closers: dict[str, int] = {}
    for opener in _CLIENT_ELEMENT.finditer(text):
        if opener.start() < done:
            continue
        closer = f"</{opener['name']}>"
        if closer not in last_closers:
            last_closers[closer] = text.rfind(closer)
        if last_closers[closer] >= opener.end():
            end = _element_end(text, opener, closer)
        elif opener.start() == 0 or text[opener.start() - 1] == "\n":
            end = len(text)  # It was cut short.
        else:
            continue  # The user speaks of the tag.
        kept.append(text[done : opener.start()])
        done = end
    return "".join(kept) + text[done:]


def _element_end(text: str, opener: re.Match[str], closer: str) -> int:
    """After the last closer before the next such element: a quoted file may hold a closer too."""
    first = text.index(closer, opener.end())
    following = text.find(f"<{opener['name']}", first)
    return text.rindex(closer, first, len(text) if following < 0 else following) + len(closer)
