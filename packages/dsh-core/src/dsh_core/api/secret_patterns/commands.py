"""Passwords on a command line. Only the program tells: `-p` is as often a port or a flag."""

import re
from collections.abc import Iterator

_VALUE = r"""
    (?: \\?(?P<quote>["']) (?P<quoted> (?: (?!\\?(?P=quote))[^\n] ){1,256}+ )
      | (?P<bare> (?!-) [^\s"'`;|]{1,256}+ ) )
"""
_SPACE = r"(?: [ \t] | \\\r?\n ){1,40}+"
_ARGUMENT = r"""(?: "[^"\n]{0,200}+" | '[^'\n]{0,200}+' | [^\s;|&"'] ){1,200}+"""
_ARGUMENTS = rf"(?: {_SPACE} {_ARGUMENT} ){{0,24}}? {_SPACE}"
# By how a program's name begins, what stands before its password.
_OPTIONS = {
    "mysql": "-p",
    "mariadb": "-p",
    "7z": "-p",
    "rar": "-h?p",
    "sshpass": "-p[ ]?",
    "mongo": "-p[ ]?",
    "cqlsh": "-p[ ]",
    "login": "-p[ ]",
    "redis-cli": "-a[ ]",
    "valkey-cli": "-a[ ]",
    "ldap": "-w[ ]?",
    "sqlcmd": "-P[ ]?",
    "ipmitool": "-P[ ]",
    "mosquitto_": "-P[ ]",
    "zip": "-P[ ]",
    "smbclient": r"-U[ ]? [^\s%]{1,80}+ %",
    "openssl": "(?: -k[ ] | pass: )",
    "htpasswd": rf"-[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}} {_ARGUMENTS} (?=\S{{1,256}}+ (?![^\r\n]))",
}
# An image or a container is often named after the program, and there `-p` publishes a port.
_PORTS = re.compile(r"[\d.]++(?::\d++)++\Z")
_COMMANDS = {
    program: re.compile(
        rf"{program} [\w.-]{{0,20}}+ {_ARGUMENTS} {option} {_VALUE}",
        re.VERBOSE,
    )
    for program, option in _OPTIONS.items()
}
_PIPED = re.compile(
    rf"""
    echo [ ] (?:-n[ ])? {_VALUE} \\?["']? [ ]? \| [^\n|]{{0,200}}?
    (?: sudo[ ]-S | chpasswd | --password-stdin | passwd[ ]--stdin )
    """,
    re.VERBOSE,
)
_SQLPLUS = re.compile(
    rf"""sqlplus {_ARGUMENTS} \w{{1,40}}+ /
         (?: "(?P<quoted>[^"\n]{{1,80}}+)" | (?P<bare>[^\s@"]{{1,80}}+) ) @""",
    re.VERBOSE,
)
_WITHOUT_OPTIONS = {"echo": _PIPED, "sqlplus": _SQLPLUS}
_ALL = _COMMANDS | _WITHOUT_OPTIONS
# One search for this spares most texts a search for each program.
_SHORT_OPTION = re.compile(r"-(?<=\s-)[A-Za-z]")


def command_passwords(text: str) -> Iterator[tuple[int, int]]:
    patterns = _ALL if _SHORT_OPTION.search(text) else _WITHOUT_OPTIONS
    for word, pattern in patterns.items():
        for match in pattern.finditer(text) if word in text else ():
            group = "quoted" if match["quoted"] else "bare"
            if not match[group].startswith(("$", "<", "{{")) and not _PORTS.match(match[group]):
                yield match.span(group)
