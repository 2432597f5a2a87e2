"""`dsh-plugins run`."""

import asyncio
import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import click

from dsh_core.cli.garbage import collect_for_serving
from dsh_core.cli.serve import log_requests, require_gateway_extra

_LOG_NAME = "run.log"
_LOG_BYTES = 1 << 20
_NOT_FOUND = 127


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option(
    "--upstream", metavar="URL", help="The provider's base URL. [default: the client's own]"
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run_command(upstream: str | None, command: tuple[str, ...]) -> None:
    """Run an agent with the plugins: dsh-plugins run -- claude

    It knows claude, codex, opencode and pi. Any other command gets OPENAI_BASE_URL and
    ANTHROPIC_BASE_URL. None of the agent's files is changed.
    """
    require_gateway_extra()
    from dsh_core.frontends.gateway.launcher.child import exit_like

    exit_like(_run(upstream, command))


def _run(upstream: str | None, words: Sequence[str]) -> int:
    from dsh_core.frontends.gateway.app import Gateway, Options
    from dsh_core.frontends.gateway.launcher import clients
    from dsh_core.frontends.gateway.launcher.addresses import Addresses
    from dsh_core.frontends.gateway.launcher.child import run_child
    from dsh_core.frontends.gateway.launcher.launch import (
        Command,
        clients_trust,
        find_program,
        past_any_proxy,
    )
    from dsh_core.frontends.gateway.launcher.tally import Tally
    from dsh_core.frontends.gateway.server import listening_on
    from dsh_core.runtime.host import Host
    from dsh_core.storage.database import StoreError

    name, *arguments = words
    program = find_program(name)
    if program is None:
        click.echo(f"Error: {name}: no such program, or it is not executable", err=True)
        return _NOT_FOUND
    with (
        Host() as host,
        socket.create_server(("127.0.0.1", 0)) as listener,
        TemporaryDirectory(prefix="dsh-plugins-") as scratch,
    ):
        host.resolve().checked()
        environment = dict(os.environ) | past_any_proxy(os.environ)
        addresses = Addresses(f"http://127.0.0.1:{listener.getsockname()[1]}", upstream)
        launch = clients.prepare(Command(program, arguments, addresses, Path(scratch)))
        tally = Tally()
        options = Options(
            named_upstreams=addresses.upstreams,
            provider_names=addresses.providers,
            on_visit=tally.add,
            trust=clients_trust(os.environ),
            agent=launch.agent,
            cwd=launch.cwd,
        )
        gateway = Gateway(host, options)

        async def serve_the_client() -> int:
            async with listening_on(gateway, listener):
                return await run_child([program, *launch.arguments], environment | launch.variables)

        collect_for_serving()
        with _output_in(host.home / _LOG_NAME), gateway.watchdog.running():
            status = asyncio.run(serve_the_client())
        # The status is the client's, even if the terminal or the store is gone.
        with suppress(OSError, StoreError):
            for line in tally.lines(host, name):
                click.echo(f"dsh-plugins: {line}", err=True)
    return status


@contextmanager
def _output_in(path: Path) -> Iterator[None]:
    """The terminal is the client's, so our log and whatever plugins print go to a file."""
    with _open_log(path) as log, redirect_stdout(log), redirect_stderr(log):
        log_requests()
        try:
            yield
        finally:
            logging.disable()


def _open_log(path: Path) -> TextIO:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        is_full = path.exists() and path.stat().st_size > _LOG_BYTES
        return path.open("w" if is_full else "a", 1, "utf-8", "backslashreplace")
    except OSError:
        return Path(os.devnull).open("w", encoding="utf-8")
