"""Some clients never give evidence, so each of their requests begins a session of its own.

Each such session holds the whole history. They are not stored, and few are kept in memory.
"""

import gc
import threading
from collections.abc import Sequence

from dsh_core.engine import Host, Session

_REMEMBERED_INPUTS = 2048
_KEPT_CHARS = 1_000_000
"""Of all such sessions together. The newest is kept whatever its size."""
_KEPT_SESSIONS = 32
_WORTH_COLLECTING_CHARS = 500_000


class LostClients:
    """Any thread may use it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._inputs: dict[bytes, None] = {}
        self._sizes: dict[str, int] = {}
        """By session, the oldest first."""
        self._lock = threading.Lock()

    def was_lost_before(self, inputs: Sequence[bytes]) -> bool:
        """For a history that led to no session: whether an earlier such one had these messages."""
        with self._lock:
            is_known = any(key in self._inputs for key in inputs)
            self._inputs |= dict.fromkeys(inputs)
            for key in list(self._inputs)[:-_REMEMBERED_INPUTS]:
                del self._inputs[key]
            return is_known

    def discard(self, session: Session, size: int) -> None:
        """Keep `session` in memory only, for as long as there is room."""
        session.discard()
        freed = 0
        with self._lock:
            sizes = self._sizes
            sizes[session.id] = size
            while len(sizes) > _KEPT_SESSIONS or (
                len(sizes) > 1 and sum(sizes.values()) > _KEPT_CHARS
            ):
                oldest = next(iter(sizes))
                freed += sizes.pop(oldest)
                self._host.close_session(oldest)
        if freed >= _WORTH_COLLECTING_CHARS:
            gc.collect()  # A session has cycles, and Python would let several large ones pile up.

    def store(self, session: Session) -> None:
        """Its client has come back to it after all."""
        with self._lock:
            self._sizes.pop(session.id, None)
        session.store()
