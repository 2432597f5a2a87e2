"""What one session keeps for its plugins, and its way to and from the store."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from dsh_core.api.spec import PluginSpec
from dsh_core.model.jsonio import load_json
from dsh_core.storage.sessions import FILE_RECORD, Base, Stored, Unsaved

CORE_FORMAT = 1
"""Of the state and records that the host keeps for itself."""


class Snapshot(Struct, frozen=True):
    """A moment in a session, to fork from. msgspec can store it."""

    base: Base
    states: dict[str, tuple[int, str]]
    """Each plugin's format version and state as JSON."""


class Memory:
    """The truth is here, and the store follows it, so a full disk never stops a turn."""

    def __init__(self, stored: bool) -> None:
        self.stored = stored
        self.states: dict[str, Stored] = {}
        self.records: list[Stored] = []
        self.files: set[tuple[str, bytes]] = set()
        """The plugin and body of each file record."""
        self.unsaved = Unsaved()
        self._rows: dict[tuple[str, str], list[Stored]] = {}
        self._values: dict[tuple[str, str], list[Any]] = {}
        self._formats: dict[str, int] = {}

    def load(self, states: dict[str, Stored], records: Iterable[Stored]) -> None:
        self.states, self.records, self._rows, self._values = states, [], {}, {}
        self._formats = {row.plugin: row.format for row in states.values()}
        self.files = set()
        for row in records:
            self._index(row)

    def newest_format(self, plugin: str) -> int:
        return self._formats.get(plugin, 0)

    def set_state(self, row: Stored) -> None:
        self.states[row.plugin] = row
        if self.stored:
            self.unsaved.states[row.plugin] = row

    def append(self, row: Stored) -> None:
        self._index(row)
        if self.stored:
            self.unsaved.records.append(row)

    def rows(self, plugin: str, kind: str) -> Sequence[Stored]:
        return self._rows.get((plugin, kind), ())

    def read(self, plugin: str, kind: str, spec: PluginSpec) -> list[Any]:
        """Each record is decoded once, on the first read after it was added."""
        rows = self.rows(plugin, kind)
        values = self._values.setdefault((plugin, kind), [])
        values.extend([current_value(row, spec) for row in rows[len(values) :]])
        return values

    def _index(self, row: Stored) -> None:
        self.records.append(row)
        if row.kind == FILE_RECORD:
            self.files.add((row.plugin, row.body))
        self._rows.setdefault((row.plugin, row.kind), []).append(row)
        self._formats[row.plugin] = max(row.format, self.newest_format(row.plugin))


def current_value(row: Stored, spec: PluginSpec) -> Any:
    value = load_json(row.body)
    # Kinds that begin with a dot are the host's own.
    if row.format < spec.format_version and spec.upgrade and not row.kind.startswith("."):
        return spec.upgrade(row.format, row.kind, value)
    return value
