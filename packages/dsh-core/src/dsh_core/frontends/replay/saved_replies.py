"""Which replies a saved replay has counted, so that a fork of its log counts only its own."""

import hashlib
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from dsh_core.api.words import Words
from dsh_core.engine import Host
from dsh_core.frontends.replay.playback import Recording
from dsh_core.model.jsonio import dump_json

COUNTED_ELSEWHERE = Words(
    "Replies left out of the figures, because a session that you saved earlier has them: {count}.",
    "有 {count} 条回复已计入先前保存的会话，因此不再计入这里的数字。",
)


class SavedReplies:
    """A reply's link belongs to the session that counts it, and is deleted with that."""

    def __init__(self, host: Host, recording: Recording, settings: Mapping[str, Any]) -> None:
        self._host = host
        self._name = dump_json(recording.header.id)
        self._keys = [
            hashlib.sha256(dump_json(["replay", settings, identity])).digest()
            for identity in recording.identities
        ]
        self.copied = sum(1 for _ in takewhile(self._is_anothers, self._keys))
        """How many of the first replies another saved session counts."""

    def claim_the_rest(self, session: str) -> None:
        self._host.links.write((key, session, self._name) for key in self._keys[self.copied :])

    def _is_anothers(self, key: bytes) -> bool:
        """An earlier save of the same log is about to be replaced."""
        return self._host.links.read([key]).get(key, self._name) != self._name
