"""One session, as frontends drive it. Use it from one thread at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from dsh_core.api.bill import Bill
from dsh_core.api.effects import Retry
from dsh_core.api.hookspecs import StepInfo
from dsh_core.api.spec import Finding
from dsh_core.api.words import Words
from dsh_core.model.events import Activity, Event
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Message, ToolCall
from dsh_core.model.model_info import ModelInfo
from dsh_core.model.phrase import Phrase
from dsh_core.model.provider_error import ProviderError
from dsh_core.model.requests import Request, Route, ToolSchema
from dsh_core.runtime.plugins.context import HookContext, SessionData
from dsh_core.runtime.plugins.discovery import CORE, PLUGIN_ERRORS, Plugin
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.inbox import Inbox
from dsh_core.runtime.plugins.result_edits import edit_result, redact_paste, with_edited_result
from dsh_core.runtime.plugins.results import as_list
from dsh_core.runtime.plugins.tools import ToolResult, run_tool
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.memory import CORE_FORMAT, Snapshot
from dsh_core.runtime.sessions.save_pacer import SavePacer
from dsh_core.runtime.sessions.saver import Saver
from dsh_core.runtime.settings.layers import Resolved
from dsh_core.runtime.settings.models import binds_history, model_info
from dsh_core.runtime.settings.of_a_run import SETTINGS_RECORD, settings_to_keep
from dsh_core.runtime.steps.call_gate import CallGate
from dsh_core.runtime.steps.original_reply import OriginalReply
from dsh_core.runtime.steps.pipeline import Pipeline
from dsh_core.runtime.steps.request_sizes import RequestSizes
from dsh_core.runtime.steps.rewrite import SHORTENED_RECORD, Rewriter
from dsh_core.storage.database import StoreError
from dsh_core.storage.sessions import Base, SessionInfo, Stored

_TITLE_CHARS = 80
_UNREADABLE = Words(
    "what another process saved cannot be read: {error}", "无法读取另一个进程保存的内容：{error}"
)
_NOT_SAVED = Words("{error}; the session goes on in memory", "{error}；会话继续在内存中进行")
_OFF = Words("off for this session: {reason}", "本会话中不运行：{reason}")
_NEWER_FORMAT = Words(
    "a newer release stored this session's data (format {format}); upgrade it",
    "本会话的数据由更新的版本保存（格式 {format}），请升级",
)


class Session:
    """A session on raw events, for a frontend whose agent writes DSH's events itself."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        plugins: Sequence[Plugin],
        saver: Saver,
        resolve: Callable[[str | None], Resolved],
    ) -> None:
        self.saver = saver
        self.data: SessionData = dispatcher.data
        self.history = self.data.history
        self._dispatcher = dispatcher
        self._plugins = plugins
        self._resolve = resolve
        self._rewriter = Rewriter(dispatcher, plugins)
        self._pacer = SavePacer(slow_seconds=1)
        self._attempt: Pipeline | None = None
        self._kept_settings: Resolved | None = None
        if self.frontend.sends_requests:
            self.data.save = partial(self._pacer.attempt, self.save)
        self._adopt_memory()

    @property
    def info(self) -> SessionInfo:
        """What the store knows of the session, such as its title and route."""
        return self.saver.info

    @property
    def id(self) -> str:
        """The session's id."""
        return self.info.header.id

    @property
    def frontend(self) -> Frontend:
        """How the frontend that opened it behaves."""
        return self.data.frontend

    @property
    def is_stored(self) -> bool:
        """Whether it is saved to disk."""
        return self.data.memory.stored

    @property
    def settings(self) -> Resolved:
        """As sampled when the step began."""
        return self.data.settings

    @property
    def inbox(self) -> Inbox:
        """Messages and notices that wait to be delivered."""
        return self._dispatcher.inbox

    def listen(self, listener: Callable[[Activity], None]) -> Callable[[], None]:
        """Hear of everything that plugins do from now on. Returns a function that stops it."""
        self._dispatcher.listeners.append(listener)
        while self._dispatcher.unheard:
            listener(self._dispatcher.unheard.popleft())
        return lambda: self._dispatcher.listeners.remove(listener)

    def warn(self, text: str | Phrase, plugin: str = CORE) -> None:
        """Tell the user, once per session."""
        self._dispatcher.warn_once(plugin, text)

    def report_failure(self, reason: Phrase) -> None:
        """Note for people that a request got no whole reply."""
        self._dispatcher.report(CORE, "failure", reason)

    def describe(self, *, agent: str = "", name: str = "", source: str = "") -> None:
        """Say which program ran the session, what that calls it, and which file recorded it."""
        info = self.info
        facts = (agent or info.agent, name or info.name, source or info.source)
        if facts != (info.agent, info.name, info.source):
            self.saver.info = replace(info, agent=facts[0], name=facts[1], source=facts[2])

    def add_activity(self, activity: Activity) -> None:
        """Store what happened at an earlier step, when the host could not hear of it."""
        if self.is_stored:
            self.data.memory.unsaved.activities.append(activity)

    def record(self, event: Event, *, past: bool = False, checked: bool = False) -> None:
        """Add a committed event, unless it is known. Hooks do not fire for a `past` one.

        `tool_result` fires even then, unless the result was `checked` before it was committed.
        """
        if event.seq < self.history.next_seq:
            return
        boundary = event.type in ("step/end", "turn/end")
        if boundary and self._attempt:
            attempt, self._attempt = self._attempt, None
            attempt.close()
            if attempt.unsettled:
                attempt.settle()
        if not checked:
            event = with_edited_result(self._dispatcher, event)
        compaction = self.history.apply(event)
        self.saver.add(event)
        if not self.info.title and event.message and event.message.source_kind == "user":
            title = " ".join(event.message.text[:1000].split())[:_TITLE_CHARS]
            self.saver.info = replace(self.info, title=title)
        if compaction:
            self.inbox.compacted()
        if not past:
            self._dispatcher.notify("session_event", event=event)
            if compaction:
                self._dispatcher.notify("compaction_summary", compaction=compaction)
        if event.type == "turn/end":
            self.inbox.turn_ended()
        if (boundary or compaction) and not past:
            self.autosave()

    def begin_step(
        self,
        route: Route,
        incoming: Sequence[Message] = (),
        *,
        offers_tools: bool = True,
        refresh: bool = True,
    ) -> list[Message]:
        """Sample the settings and call `agent_pre_step`. Returns the messages to inject."""
        if refresh:
            self.refresh(route)
        self._keep_settings()
        step = StepInfo(
            route, self.history.turn, self.history.step + 1, tuple(incoming), offers_tools
        )
        self._dispatcher.notify("agent_pre_step", step=step)
        return self.inbox.take_messages()

    def rewrite(self, request: Request) -> Request:
        """The request as it should be sent. Messages that no plugin edited are the same objects."""
        if request.purpose == "step" and request.route != self.data.route:
            self.refresh(request.route)
        request = self._rewriter.rewrite(request)
        self.autosave()
        return request

    def pipeline(
        self, request: Request, *, hold_calls: bool = False, made_call_fields: Json | None = None
    ) -> Pipeline:
        """Begin an attempt at the reply. An earlier one that failed is forgotten.

        `hold_calls` suits a frontend that shows no call before the finish: a `Stop` can then take
        any of them back. `made_call_fields` go on each call that a stage makes.
        """
        removed = self._rewriter.removed_tools
        self._attempt = Pipeline(
            self._dispatcher, request, self.autosave, removed, hold_calls, made_call_fields
        )
        return self._attempt

    def refused(self, request: Request, error: ProviderError) -> bool:
        """Call `llm_error`. Returns whether a plugin wants the request built and sent again."""
        dispatcher = self._dispatcher
        retry = False
        for plugin in dispatcher.plugins_for("llm_error"):
            context = dispatcher.gather(plugin, "llm_error", (Retry,), request=request, error=error)
            dispatcher.commit(context)
            retry = retry or (context.answer is not None and not context.failed)
        return retry and not self.inbox.stop

    def check_call(self, call: ToolCall) -> tuple[ToolCall, str | None]:
        """Call `tool_call` outside a reply. Returns the corrected call, and why it is denied."""
        gate = CallGate(self._dispatcher, OriginalReply(), self._rewriter.removed_tools, False)
        return gate.verdict(call)

    def check_result(self, call: ToolCall, result: Message) -> Message:
        """Call `tool_result`, for an agent that can log the edit in the result's place."""
        return edit_result(self._dispatcher, call, result)

    def has_hook(self, hook: str) -> bool:
        """Whether a plugin that is on implements `hook`."""
        return bool(self._dispatcher.plugins_for(hook))

    def set_window(self, route: Route, tokens: int) -> None:
        """The agent's own figure for `ctx.model.window`. Only a setting outranks it."""
        self.data.windows[route] = tokens

    def take_kept_edits(self) -> set[str]:
        """The ids that plugins have passed to `ctx.keep_edits` since the last call."""
        kept = self.data.kept_edits
        self.data.kept_edits = set()
        return kept

    @property
    def has_required_plugin(self) -> bool:
        """Whether any enabled plugin is required."""
        return self._dispatcher.any_required()

    def tools(self) -> list[ToolSchema]:
        """The enabled plugins' tools, by name."""
        enabled = (p for p in self._plugins if self.settings.values[p.name].enabled)
        return sorted((t.schema for p in enabled for t in p.spec.tools), key=lambda t: t.name)

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
        """`arguments` is a mapping, or JSON text as the model wrote it."""
        result = run_tool(self._dispatcher, self._plugins, name, arguments)
        self.autosave()
        return result

    def binds_history(self, route: Route) -> bool:
        """Whether the model's thinking is valid only while all that came before is unchanged."""
        return binds_history(route, self.settings.values[CORE])

    def model_info(self, route: Route) -> ModelInfo:
        return model_info(route, self.settings.values[CORE], self.data.windows.get(route))

    def redact_paste(self, text: str, source: "Session | None") -> str:
        """A text that quotes tool results, without the words that `tool_result` removes.

        `source` is the session that they are from. Words that its model has read stay.
        """
        return redact_paste(self._dispatcher, text, source.data if source else None)

    def check_side_request(self, route: Route, *, offers_tools: bool) -> None:
        """Call `agent_pre_step` of the required plugins, whose `Stop` must hold for any request."""
        dispatcher = self._dispatcher
        step = StepInfo(route, self.history.turn, self.history.step + 1, (), offers_tools)
        for plugin in dispatcher.plugins_for("agent_pre_step"):
            if plugin.spec.required:
                dispatcher.commit(dispatcher.gather(plugin, "agent_pre_step", step=step))

    def keep(self, kind: str, value: Any) -> None:
        """Store a JSON value of the frontend's own. A fork has those from before it began."""
        self.data.memory.append(Stored(CORE, f".{kind}", CORE_FORMAT, dump_json(value)))

    def kept(self, kind: str) -> Iterator[Any]:
        """The values that `keep` was given, newest first."""
        return (load_json(row.body) for row in reversed(self.data.memory.rows(CORE, f".{kind}")))

    def discard(self) -> None:
        """Save nothing more of the session."""
        self.data.memory.stored = False

    def store(self) -> None:
        """Undo `discard`, for a session that has never been saved."""
        self.data.memory.stored = True
        self.saver.start_afresh()

    def review(self) -> list[tuple[str, Finding]]:
        """Each plugin's findings on the session so far."""
        findings = []
        for plugin in filter(self._dispatcher.runs, self._plugins):
            context = HookContext(plugin, self.data)
            try:
                for finding in as_list(plugin.spec.review and plugin.spec.review(context)):
                    dump_json((finding.title, finding.text, finding.data, finding.suggest))
                    findings.append((plugin.name, finding))
            except PLUGIN_ERRORS as error:
                self._dispatcher.fault(context, "review", error)
        return findings

    def bills(self) -> dict[str, Bill]:
        """What the session has cost, with the plugins and without, by route."""
        return self.data.bills()

    @property
    def request_sizes(self) -> RequestSizes:
        """What measures requests for the bill. A replay tells it what the recording lacks."""
        return self._rewriter.sizes

    def snapshot(self) -> Snapshot:
        """This moment, for `Host.fork`."""
        memory = self.data.memory
        states = {name: (row.format, row.body.decode()) for name, row in memory.states.items()}
        return Snapshot(Base(self.id, self.history.next_seq, len(memory.records)), states)

    def refresh(self, route: Route | None = None) -> None:
        """Read the settings again, and whatever plugins saved in another process."""
        if route and route != self.data.route:
            self.data.route = route
            self.saver.info = replace(self.info, route=route)
        self.data.settings = self._resolve(self.info.route.provider if self.info.route else None)
        for problem in self.settings.problems:
            self.warn(problem)
        try:
            if self.saver.is_behind():
                self._reload()
        except ValueError as error:
            self.warn(_UNREADABLE.fill(error=error))

    def save(self) -> bool:
        """Write what is unsaved. On failure the user is told, and the next save tries again."""
        try:
            self.saver.save()
        except StoreError as error:
            self.warn(_NOT_SAVED.fill(error=error))
            return False
        return True

    def autosave(self) -> None:
        """Save, unless the frontend does that itself, or the store has just been slow to fail."""
        if self.data.frontend.autosave:
            self._pacer.attempt(self.save)

    def _keep_settings(self) -> None:
        # The same object comes back for as long as no setting changes.
        if self.settings is not self._kept_settings:
            self._kept_settings = self.settings
            values = settings_to_keep(self.settings)
            if values != next(self.kept(SETTINGS_RECORD), None):
                self.keep(SETTINGS_RECORD, values)

    def _reload(self) -> None:
        if self.save():
            self.saver.catch_up()
            self.data.caches.clear()
            self._dispatcher.inbox = Inbox(self.data, self._dispatcher.report)
            self._adopt_memory()

    def _adopt_memory(self) -> None:
        memory = self.data.memory
        for row in memory.rows(CORE, SHORTENED_RECORD):
            self.history.shortened.update(load_json(row.body))
        for plugin in self._plugins:
            if (stored := memory.newest_format(plugin.name)) > plugin.spec.format_version:
                reason = _NEWER_FORMAT.fill(format=stored)
                self._dispatcher.switched_off[plugin.name] = reason.say("en")
                self.warn(_OFF.fill(reason=reason), plugin.name)
