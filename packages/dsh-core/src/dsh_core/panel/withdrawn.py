"""Text that a client took back, or that a plugin refused, is not shown or found again."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from dsh_core.api.words import Words
from dsh_core.model.history import History
from dsh_core.panel.timeline import Entry, Steps

_ABOUT_WITHDRAWN = Words("It concerns a reply that was withdrawn.", "涉及一条已撤回的回复。")


def withdrawn_seqs(history: History) -> set[int]:
    """A result that was pruned goes with its copies."""
    if not history.withdrawn:
        return set()
    events = filter(None, map(history.event, history.withdrawn))
    originals = {history.original(event).seq for event in events}
    return {event.seq for event in history.events if history.original(event).seq in originals}


def without_withdrawn(entries: Iterable[Entry], history: History, steps: Steps) -> Iterator[Entry]:
    """A report on a reply may quote it."""
    events = filter(None, map(history.event, history.withdrawn))
    emptied = {steps.before(event.seq) for event in events if event.type == "assistant/message"}
    for entry in entries:
        if entry.step in emptied and entry.is_about_the_reply:
            data = {name: v for name, v in entry.activity.data.items() if isinstance(v, int)}
            activity = replace(entry.activity, text="", data=data, phrase=_ABOUT_WITHDRAWN.fill())
            yield entry._replace(activity=activity)
        else:
            yield entry
