"""Remembers the summary of each log, for as long as the log and the set-up stay the same."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from msgspec import Struct

from dsh_core import __version__
from dsh_core.engine import Host
from dsh_core.frontends.replay.readers.reader import Log
from dsh_core.frontends.replay.scan.summary import Summary
from dsh_core.model.jsonio import dump_json, load_json

CACHE_NAME = "scan-cache.json"
_FORMAT = 2


class _Stored(Struct):
    format: int
    setup: str
    logs: dict[str, dict[str, Summary]]
    """By path and session."""


class Cache:
    """One that is damaged, or of another format or set-up, counts as empty."""

    def __init__(self, host: Host, *, fresh: bool = False) -> None:
        self.path = host.home / CACHE_NAME
        self._stored = _Stored(_FORMAT, _setup_of(host), {})
        self._has_changed = False
        try:
            stored = msgspec.convert(load_json(self.path.read_bytes()), _Stored)
        except (OSError, ValueError):
            return
        if not fresh and (stored.format, stored.setup) == (_FORMAT, self._stored.setup):
            self._stored = stored

    def get(self, log: Log) -> Summary | None:
        summary = self._stored.logs.get(str(log.path.absolute()), {}).get(log.session)
        return summary if summary and summary.stamp == log.stamp else None

    def put(self, log: Log, summary: Summary) -> None:
        self._stored.logs.setdefault(str(log.path.absolute()), {})[log.session] = summary
        self._has_changed = True

    def save(self) -> None:
        """Forgets the logs that are gone. Raises `OSError`."""
        logs = self._stored.logs
        kept = {path: logs[path] for path in filter(os.path.exists, logs)}
        if not self._has_changed and len(kept) == len(logs):
            return
        self._stored.logs = kept
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Private, and whole for a scan that runs at the same time.
        with NamedTemporaryFile(dir=self.path.parent, prefix=CACHE_NAME, delete=False) as file:
            written = Path(file.name)
            try:
                file.write(dump_json(self._stored))
                file.close()
                written.replace(self.path)
            finally:
                written.unlink(missing_ok=True)


def _setup_of(host: Host) -> str:
    """A hash of all that a replay depends on, besides its log."""
    scopes = host.store.overrides.scopes() if host.store.exists else []
    providers = [scope.partition(":")[2] for scope in scopes if scope.startswith("provider:")]
    settings = {
        provider: [
            values.model_dump(mode="json", fallback=repr)
            for values in host.resolve(provider=provider or None).values.values()
        ]
        for provider in ("", *providers)
    }
    plugins = [(plugin.name, plugin.version) for plugin in host.plugins]
    setup = [__version__, version("genai-prices"), plugins, settings, host.resolve().language]
    return hashlib.sha256(dump_json(setup)).hexdigest()
