"""`dsh-plugins tool`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress

import click

from dsh_core.frontends.replay.terminal import harmless
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, load_json
from dsh_core.model.requests import ToolSchema
from dsh_core.runtime.host import Host
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.settings.spelling import find_name
from dsh_core.runtime.settings.values import suggestion


@click.command("tool")
@click.argument("name", required=False)
@click.argument("arguments", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--session", "session_id", metavar="ID", help="Default: the newest stored session.")
def tool_command(name: str | None, arguments: tuple[str, ...], session_id: str | None) -> None:
    """Run a plugin's tool on a stored session, and print what the model would get.

    Without NAME, list the tools.
    """
    with redirect_stdout(sys.stderr), Host() as host:  # A plugin's print is not the result.
        tools = {tool.name: tool.schema for plugin in host.plugins for tool in plugin.spec.tools}
        if name is None:
            text = "\n\n".join(_describe(tools[known]) for known in sorted(tools))
        elif name not in tools:
            raise InputError(f"no active plugin has a tool named {name}{suggestion(name, tools)}")
        else:
            values = _typed_arguments(tools[name], arguments)
            session = _stored_session(host, session_id)
            session.settings.checked()
            text, failed = session.call_tool(name, values)
            if failed:
                raise InputError(harmless(text))
    if not tools:
        click.echo("No active plugin has a tool.", err=True)
    else:  # A pipe gets the exact text.
        print(harmless(text) if sys.stdout.isatty() else text)


def _stored_session(host: Host, id_: str | None) -> Session:
    if id_ is None:
        if not host.store.exists or not (newest := host.store.sessions.recent(1)):
            raise InputError("no session is stored yet; `dsh-plugins replay --save` stores one")
        id_ = newest[0][0].header.id
    if (session := host.find_session(id_)) is None:
        raise InputError(f"no stored session has the id {id_}; see `dsh-plugins sessions`")
    return session


def _typed_arguments(tool: ToolSchema, pairs: Sequence[str]) -> Json:
    fields = tool.parameters.get("properties", {})
    values: Json = {}
    for pair in pairs:
        written, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"expected KEY=VALUE, not {pair}")
        if (key := find_name(written, fields)) is None:
            hint = suggestion(written, fields) or f"; it takes: {', '.join(fields) or 'none'}"
            raise InputError(f"{tool.name} has no argument {written}{hint}")
        if key in values:
            raise InputError(f"{key} is given twice")
        values[key] = text
        if "string" not in _types(fields[key]):
            with suppress(InputError):  # The tool's own check says what it expects.
                values[key] = load_json(text)
    return values


def _types(field: Json) -> list[str]:
    return [option["type"] for option in field.get("anyOf", [field]) if "type" in option]


def _describe(tool: ToolSchema) -> str:
    usage = [tool.name]
    for key, field in tool.parameters.get("properties", {}).items():
        choices = field.get("enum") or [kind.upper() for kind in _types(field)] or ["JSON"]
        pair = f"{key}={'|'.join(map(str, choices))}"
        usage.append(pair if key in tool.parameters.get("required", ()) else f"[{pair}]")
    description = click.wrap_text(tool.description, initial_indent="  ", subsequent_indent="  ")
    return f"{' '.join(usage)}\n{description}"
