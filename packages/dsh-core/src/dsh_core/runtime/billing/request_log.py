"""The measured requests of one session, for its bill."""

from collections.abc import Callable

from dsh_core.model.events import Activity


class RequestLog:
    """`load_stored` gives the session's stored activities. It is called for the first bill."""

    def __init__(self, load_stored: Callable[[], list[Activity]] = list) -> None:
        self._load_stored = load_stored
        self._earlier: list[Activity] | None = None
        self._own: list[Activity] = []

    def add(self, request: Activity) -> None:
        self._own.append(request)

    def read(self) -> list[Activity]:
        """Oldest first."""
        if self._earlier is None:
            stored = [activity for activity in self._load_stored() if activity.is_request]
            # What this process has measured may have been saved since.
            if self._own and self._own[0] in stored:
                del stored[stored.index(self._own[0]) :]
            self._earlier = stored
        return self._earlier + self._own
