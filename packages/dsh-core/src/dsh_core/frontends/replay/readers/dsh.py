"""DSH: one folder a session, with a log of its events."""

import re
from collections.abc import Iterable

from dsh_core.engine import dsh_home
from dsh_core.frontends.replay.from_log import LogRecording
from dsh_core.frontends.replay.readers.reader import Reader
from dsh_core.model.jsonio import Json

_AGENT = "DSH"
_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")


def superseded(names: Iterable[str]) -> set[str]:
    """Of one folder's files: DSH leaves the older log behind when it converts a session."""
    logs = [(int(match[1] or 0), name) for name in names if (match := _LOG_NAME.fullmatch(name))]
    return {name for _, name in sorted(logs)[:-1]}


def _sniff(row: Json) -> bool:
    if row.get("type") == "session":
        return "timestamp" not in row
    return {"type", "seq", "data"} <= row.keys()


READER = Reader(
    "dsh",
    _AGENT,
    "dsh-plugins link",
    _sniff,
    dsh_home,
    lambda home: [home / "sessions"],
    lambda log: LogRecording(log.path, _AGENT),
)
