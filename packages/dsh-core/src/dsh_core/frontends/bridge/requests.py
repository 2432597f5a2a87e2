"""Rebuilds DSH's requests from what changed, and answers with only the edits that changed.

`js/requests.mjs` is the other end.
"""

from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.model.errors import InputError
from dsh_core.model.history import History
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request, Route, ToolSchema


class Requests:
    def __init__(self, history: History, log_format: LogFormat) -> None:
        self._format = log_format
        self._history = history
        self._tools: tuple[ToolSchema, ...] = ()
        self._given: tuple[Message, ...] = ()
        self._theirs: tuple[Message, ...] = ()
        """The edited messages as JavaScript has them."""

    def build(self, params: Json) -> Request:
        """`keep` messages stay from the last request. Each of `added` is a seq, or a message."""
        keep, added = params["keep"], tuple(map(self._message, params["added"]))
        self._given = self._given[:keep] + added
        self._theirs = self._theirs[:keep] + added
        if "tools" in params:
            self._tools = tuple(
                ToolSchema(raw["name"], raw.get("parameters") or {}, raw.get("description", ""))
                for raw in params["tools"]
            )
        return Request(
            Route(**params["route"]), self._given, self._tools, purpose=params["purpose"]
        )

    def edits(self, rewritten: Request) -> list[tuple[int, Json | None]]:
        """Positions with their new message, or with None to go back to DSH's own."""
        old, new = self._theirs, rewritten.messages
        self._theirs = new
        return [
            (at, None if new[at] == self._given[at] else self._format.write_message(new[at]))
            for at in range(shared_prefix(old, new), len(new))
            if new[at] is not old[at] and new[at] != old[at]
        ]

    def _message(self, item: int | Json) -> Message:
        if not isinstance(item, int):
            return self._format.read_message(item)
        event = self._history.event(item)
        if event is None or event.message is None:
            raise InputError(f"a request names event {item}, which holds no message")
        return event.message
