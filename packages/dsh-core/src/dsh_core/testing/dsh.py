"""Runs stock DSH offline against a scripted model, with the installed plugins linked.

    with ScriptedProvider(["Hello."]) as model, StockDsh(tmp_path, model) as dsh:
        assert dsh.run("Hi.").text == "Hello."
        dsh.assert_loadable()

It needs `deepseek-harness-sdk`, which brings DSH itself.
"""

import json
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self

from dsh_core.frontends.bridge.install import ROW_ID, link
from dsh_core.model.jsonio import Json
from dsh_core.runtime.plugins.discovery import ENTRY_POINT_GROUP
from dsh_core.storage.settings_file import SETTINGS_NAME
from dsh_core.testing.provider import ScriptedProvider

__all__ = ["MODEL", "SMALL_WINDOW", "StockDsh", "Turn"]

MODEL = "deepseek-flash"
"""The model that `StockDsh.run` asks for."""
SESSION = "main"
SMALL_WINDOW: list[Json] = [
    {
        "id": "llm-deepseek",
        "config": {"maxTokens": 4000, "models": [{"id": MODEL, "contextWindow": 32_000}]},
    },
    {"id": "compaction-basic", "config": {"headroomTokens": 4000}},
]
"""Patches that make the `sdk` and `headless` profiles compact after about 24,000 tokens."""
_LOAD_ONLY = "[load the session, and take no step]"
_ROWS_THAT_GO_ONLINE = (
    "deepseek-account",
    "llm-deepseek-account",
    "plugin-package-inventory-deepseek",
    "session-log-deepseek",
    "session-telemetry-otel",
    "tool-web",
    "web-deepseek-api",
    "web-fetch-http",
    "web-search-deepseek",
)


@dataclass(frozen=True)
class Turn:
    """What DSH did for one prompt."""

    text: str
    """The text of the last reply."""
    finish: str | None
    """`completed`, `error`, `max-tokens`, `aborted` or `blocked`."""
    events: list[Json]

    def data(self, kind: str) -> list[Json]:
        """The data of this turn's events of one type."""
        return [event["data"] for event in self.events if event["type"] == kind]


class StockDsh:
    """One DSH home and workspace under `root`. DSH starts with the first `run`.

    `plugins` maps names to the source of one-file plugins, which are installed for this DSH alone.
    With `only`, every other plugin is left out. `patches` are DSH patch rows, and `provider`
    is the route that `run` uses.
    """

    def __init__(
        self,
        root: Path,
        model: ScriptedProvider,
        *,
        settings: Mapping[str, Any] | None = None,
        plugins: Mapping[str, str] | None = None,
        only: Sequence[str] | None = None,
        patches: Sequence[Json] = (),
        env: Mapping[str, str] | None = None,
        provider: str = "deepseek-official",
        linked: bool = True,
        timeout: float = 120,
    ) -> None:
        self.root, self.model, self.provider, self.timeout = root, model, provider, timeout
        self.dsh_home, self.cwd = root / "dsh", root / "work"
        self.home = self.dsh_home / "dsh-plugins"
        self.patches = list(patches)
        self.env = {
            "DSH_HOME": str(self.dsh_home),
            "DSH_PLUGINS_HOME": str(self.home),
            "DSH_AGENTS_HOME": str(root / "agents"),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_BASE_URL": model.url,
            "DEEPSEEK_API_KEY": "scripted",
            "DSH_PLUGINS_DISABLE": "" if only is None else _all_but(only),
        }
        self._harness: Any = None
        self._live: dict[str, Any] = {}
        self._sessions: set[str] = set()
        self._lock = threading.RLock()
        for folder in (self.home, self.cwd):
            folder.mkdir(parents=True, exist_ok=True)
        if plugins:
            self._install(plugins)
        self.env |= env or {}
        if settings:
            self.configure(settings)
        if linked:
            link(self.dsh_home, self.home)

    def configure(self, settings: Mapping[str, Any]) -> None:
        """Write settings.yaml. It applies from the next step."""
        (self.home / SETTINGS_NAME).write_text(json.dumps(settings), "utf-8")

    def run(self, prompt: str, session: str = SESSION) -> Turn:
        """One prompt in the `sdk` profile. Threads may run different sessions at once."""
        with self._deadline():
            result = self._session(session).run(prompt)
        return Turn(result.final_response, result.finish_reason, result.events)

    def headless(self, prompt: str) -> subprocess.CompletedProcess[str]:
        """One prompt in the `headless` profile, which prints the answer."""
        return subprocess.run(
            self.command("headless", prompt),
            cwd=self.cwd,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=self.timeout,
        )

    @contextmanager
    def web(self) -> Iterator[str]:
        """Serve the `web` profile. Yields the address that signs a browser in."""
        with subprocess.Popen(
            self.command("web", "--no-open", "--port", "0"),
            cwd=self.cwd,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            timer = threading.Timer(self.timeout, process.kill)
            timer.start()
            try:
                line = next((line for line in process.stdout or () if "dsh web: " in line), None)
                if line is None:
                    raise RuntimeError("DSH ended before it served its page")
                yield line.partition("dsh web: ")[2].split()[0]
            finally:
                process.terminate()
                process.wait()
                timer.cancel()

    def command(self, profile: str, *arguments: str) -> list[str]:
        """The command line that starts DSH. Run it with `env` added to the environment."""
        runtime = import_module("deepseek_harness_runtime")
        options = ["--profile", profile, "--patch", str(self._patch_file())]
        return [*runtime.resolve_bundled_launch_args(), *options, *arguments]

    def stop(self) -> None:
        """End the `sdk` process. The next `run` resumes its session in a new one."""
        with self._lock:
            harness, self._harness, self._live = self._harness, None, {}
        if harness:
            harness.close()

    def assert_loadable(self) -> None:
        """Resume every session that has run, in a DSH without the plugins."""
        self.stop()
        patches, self.patches = self.patches, [*self.patches, {"id": ROW_ID, "disabled": True}]
        try:
            with self._deadline():
                for session in sorted(self._sessions):
                    loaded = self._session(session)
                    if _sdk_is_older():  # It reads the log only for a prompt.
                        assert loaded.run(_LOAD_ONLY).finish_reason == "blocked"
        finally:
            self.patches = patches
            self.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _session(self, id: str) -> Any:
        sdk = import_module("deepseek_harness")
        with self._lock:
            harness = self._harness = self._harness or sdk.DeepSeekHarness(
                dsh_home=str(self.dsh_home),
                cwd=str(self.cwd),
                provider=self.provider,
                model=MODEL,
                patches=(str(self._patch_file()),),
                env=self.env,
                initialize_timeout_seconds=self.timeout,
                shutdown_timeout_seconds=5,
            )
            if id not in self._live:
                resumes = id in self._sessions and not _sdk_is_older()
                begin = harness.resume_session if resumes else harness.start_session
                self._live[id] = begin(id)
                self._sessions.add(id)
            return self._live[id]

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """The SDK's own timeouts do not bound a turn."""
        timer = threading.Timer(self.timeout, self.stop)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _patch_file(self) -> Path:
        offline = [{"id": row, "disabled": True} for row in _ROWS_THAT_GO_ONLINE]
        rows = [*offline, *self.patches]
        if _sdk_is_older():  # Its runtime lacks a package that this row imports.
            rows.append({"id": "session-title-llm", "disabled": True})
        if _sdk_is_older() and self._sessions:
            module = str(Path(__file__).with_name("dsh_resume.mjs"))
            config = {"stored": sorted(self._sessions), "loadOnly": _LOAD_ONLY}
            rows.append({"insert": [{"id": "resume", "name": module, "config": config}]})
        path = self.root / "patches.yml"
        path.write_text(json.dumps(rows), "utf-8")
        return path

    def _install(self, plugins: Mapping[str, str]) -> None:
        site = self.root / "site"
        info = site / "scripted_plugins-0.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        entries = [f"[{ENTRY_POINT_GROUP}]"]
        for name, source in plugins.items():
            module = f"scripted_{name.replace('-', '_')}"
            (site / f"{module}.py").write_text(source, "utf-8")
            entries.append(f"{name} = {module}")
        (info / "entry_points.txt").write_text("\n".join(entries), "utf-8")
        (info / "METADATA").write_text("Name: scripted-plugins\nVersion: 0\n", "utf-8")
        paths = filter(None, [str(site), os.environ.get("PYTHONPATH")])
        self.env["PYTHONPATH"] = os.pathsep.join(paths)


def _sdk_is_older() -> bool:
    return not hasattr(import_module("deepseek_harness").DeepSeekHarness, "resume_session")


def _all_but(kept: Sequence[str]) -> str:
    return ",".join(sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(kept)))
