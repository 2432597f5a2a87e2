"""pytest fixtures. Installing dsh-core makes them available."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from dsh_core.testing.scripted import ScriptedSession

pytest.register_assert_rewrite("dsh_core.testing.conformance")


@pytest.fixture
def dsh_home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty plugin home, also for child processes, with none of the developer's settings."""
    for name in [name for name in os.environ if name.upper().startswith("DSH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "dsh"))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    return tmp_path / "dsh" / "dsh-plugins"


@pytest.fixture
def scripted(tmp_path: Path, dsh_home: Path) -> Iterator[Callable[..., "ScriptedSession"]]:
    """`scripted({"name": plugin}, settings=…, tools=…)` begins a stored `ScriptedSession`."""
    from dsh_core.testing.scripted import ScriptedSession

    sessions: list[ScriptedSession] = []

    def begin(plugins: Mapping[str, object] | None = None, **options: Any) -> ScriptedSession:
        sessions.append(ScriptedSession(plugins, tmp_path / f"run{len(sessions)}", **options))
        return sessions[-1]

    yield begin
    for session in sessions:
        session.host.close()
