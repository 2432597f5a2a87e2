"""The `dsh-plugins` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import click

from dsh_core import __version__
from dsh_core.model.errors import InputError

# Name: (module, summary). The module holds a click command named `<name>_command`.
COMMANDS = {
    "run": ("run", "Run Claude Code, Codex, opencode, pi or any agent with the plugins."),
    "link": ("link", "Add the plugins to DeepSeek Harness."),
    "unlink": ("link", "Remove them from it again."),
    "doctor": ("doctor", "Check the plugins, their settings and the link."),
    "list": ("listing", "List the installed plugins."),
    "config": ("config", "Show, change or import settings."),
    "panel": ("panel", "Open the settings and sessions in a browser."),
    "replay": ("replay", "Show what the plugins make of a recorded session."),
    "scan": ("scan", "Show what the plugins would have done in your past sessions."),
    "serve": ("serve", "Run the gateway in front of an OpenAI or Anthropic API."),
    "stream": ("stream", "Filter DSH stream chunks, as JSON Lines."),
    "sessions": ("sessions", "List the stored sessions."),
    "tool": ("tool", "Run a plugin's tool on a stored session."),
    "prune": ("prune", "Reclaim the space of old sessions."),
    "new": ("new", "Write a new plugin package."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"dsh_core.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches  # click's own hint sees only loaded commands.

            for nearest in get_close_matches(args[0], COMMANDS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {nearest!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has left.
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dsh-plugins")
def cli() -> None:
    """Plugins that keep LLM agents reliable over long sessions."""


def main() -> None:
    # Transcripts hold any character, whatever the console's code page.
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    atexit.register(gc.freeze)  # The last collection would free a long session object by object.
    cli(prog_name="dsh-plugins")
