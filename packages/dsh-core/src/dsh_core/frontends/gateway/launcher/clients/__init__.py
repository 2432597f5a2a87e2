"""How each client is pointed at the gateway for one run. None of its files is changed."""

from collections.abc import Callable
from pathlib import Path

from dsh_core.frontends.gateway.launcher.clients import claude_code, codex, opencode, other, pi
from dsh_core.frontends.gateway.launcher.launch import Command, Launch

_BY_PROGRAM: dict[str, Callable[[Command], Launch]] = {
    "claude": claude_code.prepare,
    "codex": codex.prepare,
    "opencode": opencode.prepare,
    "pi": pi.prepare,
}
_SCRIPT_SUFFIXES = ("", ".exe", ".cmd", ".bat")


def prepare(command: Command) -> Launch:
    """Raises `InputError` if the client's set-up cannot go through the gateway."""
    program = Path(command.program.lower())
    name = program.stem if program.suffix in _SCRIPT_SUFFIXES else program.name
    return _BY_PROGRAM.get(name, other.prepare)(command)
