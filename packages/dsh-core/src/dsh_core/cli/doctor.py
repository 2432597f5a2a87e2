"""`dsh-plugins doctor`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout

import click

from dsh_core.frontends.bridge.health import Check, check_link, when
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, describe
from dsh_core.runtime.plugins.dispatch import log
from dsh_core.storage.database import StoreError
from dsh_core.storage.home import dsh_home, size_of_home

RECENT_SESSIONS = 20
RECENT_FAULTS = 10
LARGE_HOME_BYTES = 1_000_000_000
_COLOURS = {"ok": "green", "note": "cyan", "warning": "yellow", "problem": "red"}


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print the checks as JSON.")
def doctor_command(as_json: bool) -> None:
    """Check the plugins, their settings, the store and the link into DSH.

    Exits with 1 if there is a problem. Warnings alone do not fail it.
    """
    log.addHandler(logging.NullHandler())  # The report says it once.
    with redirect_stdout(sys.stderr), Host() as host:
        names = [plugin.name for plugin in host.plugins]
        editors = [plugin.name for plugin in host.plugins if "tool_result" in plugin.hooks]
        report = {
            "Plugins": _gather(_plugins(host)),
            "Settings": _gather(_settings(host)),
            "Store": _gather(_store(host)),
            "DSH": _gather(check_link(dsh_home(), host.home, names, editors)),
        }
    if as_json:
        rows = [{"topic": t.lower(), **c._asdict()} for t, checks in report.items() for c in checks]
        click.echo(dump_json(rows))
    else:
        for topic, checks in report.items():
            click.secho(topic, bold=True)
            for level, text, fix in checks:
                click.echo(f"  {click.style(level.ljust(8), fg=_COLOURS[level])} {text}")
                if fix:
                    click.echo(f"  {'':8} {fix}")
    if any(check.level == "problem" for checks in report.values() for check in checks):
        sys.exit(1)


def _gather(checks: Iterator[Check]) -> list[Check]:
    """What stops one topic is that topic's problem, and the others are still checked."""
    gathered: list[Check] = []
    try:
        gathered.extend(checks)
    except (InputError, OSError) as error:
        gathered.append(Check("problem", str(error)))
    return gathered


def _plugins(host: Host) -> Iterator[Check]:
    settings = host.resolve().values
    for plugin in host.plugins:
        if settings[plugin.name].enabled:
            yield Check("ok", f"{plugin.name} {plugin.version}")
        else:
            yield Check("note", f"{plugin.name} {plugin.version} is switched off in the settings")
    for other in host.inactive:
        text = f"{other.name} {other.version} is inactive: {other.reason}"
        fix = "Upgrade or uninstall it."
        yield Check("problem", text, fix) if other.broken else Check("note", text)
    if not host.plugins and not host.inactive:
        yield Check("warning", "no plugin is installed", f"Install one for {sys.executable}.")


def _settings(host: Host) -> Iterator[Check]:
    resolved = host.resolve()
    checks = [Check("problem", text) for text in resolved.errors]
    checks += [Check("warning", text) for text in resolved.warnings]
    try:
        routes = host.store.sessions.routes() if host.store.exists else []
    except StoreError:
        routes = []  # The store's own check reports it.
    for plugin in host.plugins:
        settings = resolved.values[plugin.name]
        try:
            if plugin.spec.check and settings.enabled:
                found = plugin.spec.check(settings, routes)
                checks += [Check("warning", f"{plugin.name}: {text}") for text in found]
        except PLUGIN_ERRORS as error:
            checks.append(Check("warning", f"{plugin.name} failed to check: {describe(error)}"))
    path = host.settings.path
    yield from checks or [Check("ok", str(path) if path.exists() else f"no {path}, which is fine")]


def _store(host: Host) -> Iterator[Check]:
    store = host.store
    if not store.exists:
        yield Check("ok", f"nothing is stored yet; it will be in {store.path}")
        return
    if (verdict := store.database.query("PRAGMA quick_check(1)")[0][0]) != "ok":
        fix = "Stop DSH and move the file away. DSH's own sessions are not in it."
        yield Check("problem", f"{store.path} is damaged: {' '.join(verdict.split())}", fix)
        return
    if not (os.access(store.path, os.W_OK) and os.access(host.home, os.W_OK)):
        yield Check("problem", f"{store.path} cannot be written", "Check its owner and mode.")
    (count,) = store.database.query("SELECT count(*) FROM sessions")[0]
    size = size_of_home(host.home)
    yield Check(
        "note" if size > LARGE_HOME_BYTES else "ok",
        f"{store.path}: sessions {count:,}, {size / 1e6:,.1f} MB with their files",
        "Nothing expires by itself. `dsh-plugins prune` shows what old sessions take.",
    )
    faults = sorted(
        (activity.time, activity.plugin, info.header.id, activity.text)
        for info, _ in store.sessions.recent(RECENT_SESSIONS)
        for activity in store.sessions.activities(info.header.id)
        if activity.kind == "fault"
    )
    for time, plugin, session, text in faults[-RECENT_FAULTS:]:
        yield Check("warning", f"{when(time / 1000)}, session {session}: {plugin} {text}")
