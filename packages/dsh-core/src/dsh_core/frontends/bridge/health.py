"""Whether the link works and DSH has loaded it. DSH itself skips a broken plugin silently."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from dsh_core.frontends.bridge import PROTOCOL
from dsh_core.frontends.bridge.install import (
    LINK_FORMAT,
    LINK_NAME,
    ROW_ID,
    bridge_files,
    bridge_folder,
    linked_files,
    patch_path,
)
from dsh_core.frontends.bridge.process import GREETING
from dsh_core.frontends.bridge.rows import enabled_rows, is_disabled
from dsh_core.frontends.bridge.unseen_steps import steps_since
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json, load_json

TESTED_DSH = ("0.2.1rc2", "0.1.5rc1", "0.1.2rc1", "0.1.0rc8")
_LOAD_FORMAT = 1
_LOG_UPLOAD = "session-log-deepseek"
_PROBE_SECONDS = 20
_RELINK = "Run `dsh-plugins link`, then restart DSH."
_T = TypeVar("_T")


class Check(NamedTuple):
    level: Literal["ok", "note", "warning", "problem"]
    text: str
    fix: str = ""


class _Link(Struct):
    python: str


class _Problem(Struct):
    time: float
    text: str


class _Load(Struct, rename="camel"):
    """What `js/status.mjs` wrote when a profile last loaded the bridge."""

    profile: str
    dsh: str | None
    loaded: float
    started: float | None
    problems: list[_Problem]
    last_turn: float = 0
    missed: dict[str, int] = {}
    """By reason, how many steps ran without the plugins."""


def when(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")


def check_link(
    dsh_home: Path, home: Path, plugins: Sequence[str], result_editors: Sequence[str]
) -> Iterator[Check]:
    """`plugins` are the names of the active ones, and `result_editors` have `tool_result`."""
    folder = bridge_folder(home)
    files = linked_files(dsh_home)
    if not files:
        yield Check("warning", f"not linked into {dsh_home}", _RELINK)
        return
    for profile, file in files.items():
        module = file.inserted(ROW_ID)[0].get("name")
        if module == str(folder / "index.mjs"):
            yield Check("ok", f"linked for {profile or 'every profile'} in {file.path}")
        else:
            yield Check("problem", f"{file.path} loads {module}, not this home's bridge", _RELINK)
    yield from _check_copy(folder, home)
    loads = [_read(path, _Load, _LOAD_FORMAT) for path in sorted(folder.glob("loads/*.json"))]
    yield from _check_loads(loads, folder)
    yield from _check_logs(dsh_home, folder, loads, every_profile=None in files)
    yield from _check_versions(loads)
    existing = [path.parent.name for path in sorted(dsh_home.glob("profiles/*/package.json"))]
    profiles: list[str | None] = [*existing] if existing and None in files else [*files]
    for profile in profiles:
        yield from _check_rows(dsh_home, profile, plugins)
    if result_editors and not all(is_disabled(dsh_home, name, _LOG_UPLOAD) for name in profiles):
        text = (
            "DSH can send its log to DeepSeek, and the log keeps some results a second time for "
            f"display, where {', '.join(result_editors)} cannot edit them"
        )
        fix = f"Add {{id: {_LOG_UPLOAD}, disabled: true}} to {patch_path(dsh_home, None)}."
        yield Check("warning", text, fix)


def _check_copy(folder: Path, home: Path) -> Iterator[Check]:
    wanted = bridge_files()
    if missing := [name for name in (LINK_NAME, *wanted) if not (folder / name).is_file()]:
        yield Check("problem", f"the bridge in {folder} lacks {missing[0]}", _RELINK)
        return
    if any((folder / name).read_bytes() != content for name, content in wanted.items()):
        yield Check("problem", f"the bridge in {folder} is not this release's", _RELINK)
    python = _read(folder / LINK_NAME, _Link, LINK_FORMAT).python
    if failure := _probe(python, home):
        yield Check(
            "problem", f"DSH cannot start the Python host with {python}: {failure}", _RELINK
        )
    elif Path(python).parent != Path(sys.executable).parent:
        text = f"DSH runs the plugins of another environment, {python}"
        yield Check("warning", text, _RELINK)
    else:
        yield Check("ok", f"the Python host starts with {python}")


def _probe(python: str, home: Path) -> str | None:
    """Start the child as `js/child.mjs` does. Returns why that failed."""
    hello = {
        "id": 0,
        "method": "hello",
        "params": {"protocol": PROTOCOL},
        "seconds": _PROBE_SECONDS,
    }
    with TemporaryFile() as stderr:
        try:
            child = subprocess.Popen(
                [python, "-P", "-m", "dsh_core.frontends.bridge"],
                cwd=home,
                env=os.environ | {"DSH_PLUGINS_HOME": str(home)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=0,
            )
        except OSError as error:
            return str(error.strerror)
        with child, suppress(OSError):
            assert child.stdin and child.stdout
            # Its input stays open until it answers, or it would take DSH to have gone.
            child.stdin.write(dump_json(hello) + b"\n")
            if GREETING.lstrip() in child.stdout and (answer := child.stdout.readline()):
                refusal: str | None = load_json(answer).get("error")
                return refusal
        stderr.seek(0)
        last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        return last_line or f"it exited with code {child.returncode}"


def _check_loads(loads: Sequence[_Load], folder: Path) -> Iterator[Check]:
    if not loads:
        fix = "Start or restart DSH with this DSH_HOME. If this stays, read what DSH prints then."
        yield Check("warning", "DSH has not loaded the bridge yet", fix)
    for load in loads:
        text = f"DSH's {load.profile} profile loaded the bridge at {when(load.loaded)}"
        if any(path.is_file() and path.stat().st_mtime > load.loaded for path in folder.iterdir()):
            yield Check("note", f"{text}, before the last link", "Restart it if it is running.")
            continue
        if load.started is None and load.problems:
            yield Check("problem", f"{text}, but the Python host did not start", _RELINK)
        else:
            yield Check("ok", text)
        for reason, count in load.missed.items():
            text = f"DSH's {load.profile} profile ran {_steps(count)} without the plugins: {reason}"
            yield Check("problem", text, "Mend what is reported here, then restart DSH.")
        for problem in load.problems:
            yield Check("warning", f"{load.profile}, {when(problem.time)}: {problem.text}")


def _check_logs(
    dsh_home: Path, folder: Path, loads: Sequence[_Load], every_profile: bool
) -> Iterator[Check]:
    """Only what ran since the bridge last did counts, so that a restart which helps clears it."""
    linked = [path.stat().st_mtime for path in folder.glob("*") if path.is_file()]
    seen = [max(load.loaded, load.last_turn) for load in loads]
    times = steps_since(dsh_home, max([*linked, *seen], default=time.time()))
    if not times:
        return
    text = f"DSH ran {_steps(len(times))} that the bridge never saw, the last at {when(max(times))}"
    if not every_profile:
        fix = "If it was meant to have the plugins, run `dsh-plugins link` and restart DSH."
        yield Check("warning", f"{text}, perhaps in a profile that is not linked", fix)
        return
    why = (
        "that DSH did not load it, because it began before the link, a patch disables the row, "
        "or it is a release that reads no patch files"
    )
    yield Check("problem", f"{text}: {why}", "Restart DSH, and read what it prints as it starts.")


def _steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count:,} steps"


def _check_versions(loads: Sequence[_Load]) -> Iterator[Check]:
    versions = {load.dsh or "of unknown version" for load in loads}
    for version in sorted(
        versions or {dist.version for dist in distributions(name="deepseek-harness-sdk")}
    ):
        # npm writes 0.2.1-rc.2 for PyPI's 0.2.1rc2.
        if re.sub(r"-(\w+)\.", r"\1", version) in TESTED_DSH:
            yield Check("ok", f"DSH {version} is a tested version")
        else:
            text = f"DSH {version} is untested; the bridge is tested with {', '.join(TESTED_DSH)}"
            yield Check("warning", text, "If anything misbehaves, run `dsh-plugins unlink`.")


def _check_rows(dsh_home: Path, profile: str | None, plugins: Sequence[str]) -> Iterator[Check]:
    rows, where = enabled_rows(dsh_home, profile), profile or "every profile"
    if rows.pop(ROW_ID, None) is None:
        fix = f"Remove `disabled: true` from the patch for {ROW_ID}."
        yield Check("problem", f"the bridge's row is disabled for {where}", fix)
    for row_id, module in rows.items():
        names = {row_id, *re.split(r"[/\\]", module)}
        for plugin in plugins:
            if names & {plugin, f"dsh-{plugin}"}:
                text = f"the JavaScript original of {plugin} is still enabled for {where}"
                fix = f"Add {{id: {row_id}, disabled: true}} to {patch_path(dsh_home, None)}."
                yield Check("problem", f"{text}, so both would act", fix)


def _read(path: Path, kind: type[_T], known_format: int) -> _T:
    try:
        raw = load_json(path.read_bytes())
        if isinstance(raw, dict) and raw.get("format") != known_format:
            raise ValueError(f"its format is {raw.get('format')}, and ours is {known_format}")
        return msgspec.convert(raw, kind)
    except ValueError as error:
        fix = "run `dsh-plugins unlink`, then `dsh-plugins link`"
        raise InputError(f"cannot read {path} ({error}); {fix}") from None
