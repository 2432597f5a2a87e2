"""Which stored sessions are branches of one conversation, and which of them count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from dsh_core.panel.digest import Digest, Version
from dsh_core.panel.figures import Figures
from dsh_core.panel.heading import REPLAY
from dsh_core.storage.sessions import SessionInfo

_SECOND_TRY_SECONDS = 3600
_SECOND_TRY_SESSIONS = 20


@dataclass
class Listed:
    info: SessionInfo
    saved: Version
    digest: Digest
    """It may be out of date, or hold only a bare heading, until the session has been read."""
    figures: Figures | None = None
    """None until then."""
    problem: str = ""
    """Why it cannot be read."""

    @property
    def id(self) -> str:
        return self.info.header.id


class Grouping:
    """`sessions` has the last saved first, and so has each list here."""

    def __init__(self, sessions: Mapping[str, Listed]) -> None:
        self.repeats = dict(_repeats(sessions))
        """For each replay that does not count, the session that counts in its place."""
        self._origins = dict(_second_tries(sessions.values())) | self.repeats
        for id_, one in sessions.items():
            for origin in (one.info.family, one.info.base and one.info.base.session):
                if origin and origin in sessions:
                    self._origins[id_] = origin
        self._firsts: dict[str, str] = {}
        self.conversations: dict[str, list[Listed]] = {}
        """By the id of the session that each began with, its branches. Repeats come last."""
        for id_ in sorted(sessions, key=self.repeats.__contains__):
            self.conversations.setdefault(self._first(id_), []).append(sessions[id_])

    def branches(self, id_: str) -> list[Listed]:
        """Those of the conversation that `id_` belongs to."""
        return self.conversations.get(self._firsts.get(id_, id_), [])

    def counted(self, branches: Iterable[Listed]) -> list[Listed]:
        """Those whose figures add up."""
        return [branch for branch in branches if branch.id not in self.repeats]

    def newest_from(self, id_: str) -> str:
        """The session in which what began as `id_` last went on."""
        others = (branch.id for branch in self.counted(self.branches(id_)))
        return next((other for other in others if id_ in self._line(other)), id_)

    def _first(self, id_: str) -> str:
        walked = []
        for step in self._line(id_):
            walked.append(step)
            if step in self._firsts:
                break
        first = self._firsts.get(walked[-1], walked[-1])
        self._firsts.update(dict.fromkeys(walked, first))
        return first

    def _line(self, id_: str) -> Iterator[str]:
        """The session, its origin, and so on."""
        seen = set()
        while id_ not in seen:
            seen.add(id_)
            yield id_
            id_ = self._origins.get(id_, id_)


def _repeats(sessions: Mapping[str, Listed]) -> Iterator[tuple[str, str]]:
    """A run counts once: as it ran with the plugins, or else as it was last replayed."""
    live = {
        name: id_
        for id_, one in sessions.items()
        if one.info.frontend != REPLAY
        for name in (id_, one.info.name)
        if name
    }
    newest: dict[object, str] = {}
    for id_, one in sessions.items():
        info = one.info
        if info.frontend == REPLAY and (recording := info.name or info.source):
            run = (info.agent, recording, info.created, info.title)
            counted = live.get(info.name) or newest.setdefault(run, id_)
            if counted != id_:
                yield id_, counted


def _second_tries(sessions: Iterable[Listed]) -> Iterator[tuple[str, str]]:
    """A client whose first request failed has no evidence to show, and gets a new session."""
    by_client: dict[object, list[Listed]] = defaultdict(list)
    for one in sessions:
        if one.info.frontend == "gateway" and not one.info.base:
            by_client[one.info.agent, one.info.name].append(one)
    for own in by_client.values():
        own.sort(key=lambda one: one.info.created)
        for position, failed in enumerate(own):
            if not failed.digest.has_reply and failed.figures and failed.figures.troubles:
                following = own[position + 1 : position + 1 + _SECOND_TRY_SESSIONS]
                if later := next((s for s in following if _is_second_try(failed, s)), None):
                    yield later.id, failed.id


def _is_second_try(failed: Listed, later: Listed) -> bool:
    task = failed.digest.heading.title
    is_same = bool(failed.info.name or (task and later.digest.heading.title.startswith(task)))
    return is_same and later.info.created - failed.saved[1] < _SECOND_TRY_SECONDS
