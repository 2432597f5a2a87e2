"""One DSH session in the child. `js/session-client.mjs` is the other end."""

from collections.abc import Callable, Iterable
from typing import Any

from dsh_core.api.words import Words
from dsh_core.engine import Host, Pipeline, RawPlanner, Session
from dsh_core.frontends.bridge import tool_checks
from dsh_core.frontends.bridge.batches import feed_batch
from dsh_core.frontends.bridge.failures import error_from_failure
from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.frontends.bridge.outages import outage_warnings
from dsh_core.frontends.bridge.requests import Requests
from dsh_core.model.errors import InputError
from dsh_core.model.events import Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.phrase import Phrase
from dsh_core.model.requests import Route

_UNREADABLE = Words(
    "plugins cannot read a {type} event: {error}", "插件无法读取 {type} 事件：{error}"
)


class ServedSession:
    def __init__(self, host: Host, session: Session, log_format: LogFormat) -> None:
        self._host = host
        self._session = session
        self._format = log_format
        self._requests = Requests(session.history, log_format)
        self._planners: dict[str, RawPlanner] = {}
        """By purpose. DSH may compact between two attempts at a step."""
        self._pipeline: Pipeline | None = None
        self.warnings: list[tuple[str, str | Phrase]] = []
        """With their plugins. They wait for a step, so as not to mark a turn that is over."""

    def outages(self, outages: list[Json], culprit: Phrase | None) -> bool:
        """Note the turns that ran without Python. Returns whether that is stored."""
        for warning in outage_warnings(outages, culprit, self._session.settings.language):
            self._session.add_activity(warning)
        return self._session.is_stored and self._session.save()

    def events(self, params: Json) -> None:
        """Hooks fire for events from the seq `fresh` on. Those before `after` were sent earlier."""
        session = self._session
        if params["after"] > session.history.next_seq:
            raise InputError(f"event {session.history.next_seq} of {session.id} is missing")
        for raw in params["events"]:
            event = self._read(raw)
            past = event.seq < params["fresh"]
            if event.type == "tool/result":
                tool_checks.record_result(session, event, past=past, checked="checked" in raw)
            else:
                session.record(event, past=past)
            self._follow(event)

    def tools(self, params: Json) -> list[str]:
        """The first call of a step. Returns the tools of the plugins that are on."""
        route = Route(**params["route"])
        self._session.refresh(route)
        self._warn()
        if params.get("window"):
            self._session.set_window(route, params["window"])
        return [tool.name for tool in self._session.tools()]

    def step(self, params: Json) -> list[Json]:
        if self._session.inbox.stop:
            return []
        incoming = [self._format.read_message(raw) for raw in params["incoming"]]
        messages = self._session.begin_step(Route(**params["route"]), incoming)
        # What continued the turn is not in the history yet, so a plugin may offer it again.
        underway = {(message.plugin, message.text) for message in incoming if message.plugin}
        return self._to_json(m for m in messages if (m.plugin, m.text) not in underway)

    def request(self, params: Json) -> Json:
        """What to send, or else `stop`: why nothing may be sent."""
        session = self._session
        given = self._requests.build(params)
        if session.inbox.stop:
            return self._stop(given.purpose)
        planner = self._planners.setdefault(given.purpose, RawPlanner(self._host, session))
        request = planner.plan(given, frozenset(params["pluginTools"]))
        if given.purpose == "step" and not session.inbox.stop:
            self._pipeline = session.pipeline(request)
        if session.inbox.stop:
            return self._stop(given.purpose)
        hooks = [hook for hook in ("tool_call", "tool_result") if session.has_hook(hook)]
        kept = sorted(session.take_kept_edits())
        return self._requests.describe(request) | {"hooks": hooks, "kept": kept}

    def chunks(self, params: Json) -> Json:
        pipeline = self._pipeline
        if pipeline is None:
            raise InputError("no reply is under way")
        answer = feed_batch(pipeline, params["chunks"], params.get("end"))
        if pipeline.reply and not pipeline.reply.finish.failed and "step" in self._planners:
            self._planners["step"].accepted()
        return answer

    def refused(self, params: Json) -> bool:
        """Whether to make the request again. A full window is first left to DSH, which compacts."""
        planner = self._planners.get(params["purpose"])
        if planner is None:
            return False
        error = error_from_failure(params["failure"])
        if planner.ask_plugins(error) or self._session.inbox.stop:
            return True  # After a `Stop`, the next request tells the person.
        left_to_dsh = error.kind == "size" and params["purpose"] == "step"
        return not left_to_dsh and planner.try_remedy(error)

    def give_up(self, params: Json) -> Json:
        """DSH will not try the failed step again. We still may, or else the turn is over."""
        planner = self._planners.get("step")
        if planner and planner.try_remedy(error_from_failure(params["failure"])):
            return {"again": True}
        if self._pipeline and self._pipeline.unsettled:
            self._pipeline.settle()
        return self.ended(params)

    def call(self, params: Json) -> str | None:
        return tool_checks.why_denied(self._session, params)

    def result(self, params: Json) -> Json | None:
        return tool_checks.edited_result(self._session, params)

    def tool(self, params: Json) -> Json:
        text, is_error = self._session.call_tool(params["name"], params["arguments"])
        return {"text": text, "isError": is_error}

    def stopping(self, params: Json) -> Json:
        """The model has stopped: messages for another step, or else the turn's notices."""
        inbox = self._session.inbox
        if inbox.wants_step:
            return {"again": True, "messages": self._to_json(inbox.take_messages())}
        return self.ended(params)

    def ended(self, params: Json) -> Json:
        notices = self._session.inbox.take_notices()
        self._warn()
        self._session.save()
        return {"notices": self._to_json(notices)}

    def _warn(self) -> None:
        while self.warnings:
            plugin, text = self.warnings.pop(0)
            self._session.warn(text, plugin)

    def _read(self, raw: Json) -> Event:
        try:
            return self._format.read_event(raw, self._session.history)
        except InputError as error:
            self._session.warn(_UNREADABLE.fill(type=raw["type"], error=error))
            return Event(raw["seq"], raw["time"], raw["type"], {})

    def _follow(self, event: Event) -> None:
        """A planner lasts for all the attempts at one step, or at one summary."""
        if event.type == "step/end":
            self._planners.pop("step", None)
        elif event.type == "compaction/summary" and "compaction" in self._planners:
            self._planners["compaction"].accepted()
        elif event.type == "compaction/end":
            self._planners.pop("compaction", None)

    def _stop(self, purpose: str) -> Json:
        inbox = self._session.inbox
        assert inbox.stop is not None
        if purpose == "step":  # Nobody reads why a summary failed.
            inbox.tell_stop()
        return {"stop": inbox.stop.text}

    def _to_json(self, messages: Iterable[Message]) -> list[Json]:
        return [self._format.write_message(message) for message in messages]


METHODS: dict[str, Callable[[ServedSession, Json], Any]] = {
    "events": ServedSession.events,
    "tools": ServedSession.tools,
    "step": ServedSession.step,
    "request": ServedSession.request,
    "chunks": ServedSession.chunks,
    "refused": ServedSession.refused,
    "giveUp": ServedSession.give_up,
    "call": ServedSession.call,
    "result": ServedSession.result,
    "tool": ServedSession.tool,
    "stopping": ServedSession.stopping,
    "ended": ServedSession.ended,
}
