"""What a session's page shows of the conversation's other branches."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from dsh_core.panel.grouping import Listed
from dsh_core.panel.timeline import Entry, Steps
from dsh_core.storage.sessions import SessionInfo, SessionStore

_NO_END = 1 << 62


def failures_elsewhere(
    store: SessionStore, shown: SessionInfo, others: Sequence[Listed], steps: Steps
) -> Iterator[Entry]:
    """A request that failed is often all there is of a branch. It goes where the branch left."""
    own_ends = _shared_ends(store, shown)
    for other in others:
        if other.figures and other.figures.troubles:
            parting = _parting(own_ends, _shared_ends(store, other.info))
            for number, activity in enumerate(store.activities(other.id)):
                if activity.kind == "failure" and activity.seq >= own_ends.get(other.id, 0):
                    placed = replace(activity, seq=parting - 1)
                    yield Entry(
                        f"{other.id}.a{number}", placed, steps.before(parting) + 1, other.id
                    )


def _shared_ends(store: SessionStore, info: SessionInfo) -> dict[str, int]:
    """For the session and each of its origins, nearest first: the seq up to which it shares."""
    ends = {}
    end = _NO_END
    for ancestor in reversed(store.lineage(info)):
        ends[ancestor.header.id] = end
        end = min(end, ancestor.base.events) if ancestor.base else end
    return ends


def _parting(ends: Mapping[str, int], other_ends: Mapping[str, int]) -> int:
    shared = (min(end, other_ends[id_]) for id_, end in ends.items() if id_ in other_ends)
    return next(shared, 0)
