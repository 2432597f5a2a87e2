"""One DSH session in the child. `js/session-client.mjs` is the other end."""

from collections.abc import Callable, Iterable
from typing import Any

from dsh_core.frontends.bridge.batches import feed_batch
from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.frontends.bridge.requests import Requests
from dsh_core.model.errors import InputError
from dsh_core.model.events import Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.requests import Route
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.steps.pipeline import Pipeline


class ServedSession:
    def __init__(self, session: Session, log_format: LogFormat) -> None:
        self._format = log_format
        self._session = session
        self._requests = Requests(session.history, log_format)
        self._pipeline: Pipeline | None = None

    def events(self, params: Json) -> None:
        """Hooks fire for events from the seq `fresh` on. Those before `after` were sent earlier."""
        session = self._session
        if params["after"] > session.history.next_seq:
            raise InputError(f"event {session.history.next_seq} of {session.id} is missing")
        for raw in params["events"]:
            try:
                event = self._format.read_event(raw)
            except InputError as error:
                session.warn(f"plugins cannot read a {raw['type']} event: {error}")
                event = Event(raw["seq"], raw["time"], raw["type"], {})
            session.record(event, past=event.seq < params["fresh"])

    def tools(self, params: Json) -> list[str]:
        self._session.refresh(Route(**params["route"]))
        return [tool.name for tool in self._session.tools()]

    def step(self, params: Json) -> list[Json]:
        incoming = [self._format.read_message(raw) for raw in params["incoming"]]
        messages = self._session.begin_step(Route(**params["route"]), incoming)
        # What continued the turn is not in the history yet, so a plugin may offer it again.
        underway = {(message.plugin, message.text) for message in incoming if message.plugin}
        return self._to_json(m for m in messages if (m.plugin, m.text) not in underway)

    def request(self, params: Json) -> list[tuple[int, Json | None]]:
        request = self._session.rewrite(self._requests.build(params))
        if request.purpose == "step":
            self._pipeline = self._session.pipeline(request)
        return self._requests.edits(request)

    def chunks(self, params: Json) -> Json:
        if self._pipeline is None:
            raise InputError("no reply is under way")
        return feed_batch(self._pipeline, params["chunks"], params.get("end"))

    def tool(self, params: Json) -> Json:
        text, is_error = self._session.call_tool(params["name"], params["arguments"])
        return {"text": text, "isError": is_error}

    def stopping(self, params: Json) -> Json:
        """The model has stopped: messages for another step, or else the turn's notices."""
        inbox = self._session.inbox
        if inbox.wants_step:
            return {"messages": self._to_json(inbox.take_messages())}
        return self.ended(params)

    def give_up(self, params: Json) -> Json:
        """The failed reply will not be retried."""
        if self._pipeline and self._pipeline.unsettled:
            self._pipeline.settle()
        return self.ended(params)

    def ended(self, params: Json) -> Json:
        notices = self._session.inbox.take_notices()
        self._session.save()
        return {"notices": self._to_json(notices)}

    def _to_json(self, messages: Iterable[Message]) -> list[Json]:
        return [self._format.write_message(message) for message in messages]


METHODS: dict[str, Callable[[ServedSession, Json], Any]] = {
    "events": ServedSession.events,
    "tools": ServedSession.tools,
    "step": ServedSession.step,
    "request": ServedSession.request,
    "chunks": ServedSession.chunks,
    "tool": ServedSession.tool,
    "stopping": ServedSession.stopping,
    "giveUp": ServedSession.give_up,
    "ended": ServedSession.ended,
}
