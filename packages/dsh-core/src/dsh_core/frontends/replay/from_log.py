"""Plays a DSH log, calling the hooks in the order in which DSH would have."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dsh_core.api.words import Words
from dsh_core.engine import plugin_tools
from dsh_core.formats.dsh_log import Attempt, DshLog
from dsh_core.formats.openai_messages import tools_from_openai
from dsh_core.frontends.replay.playback import Playback, whole_reply
from dsh_core.model.events import Event
from dsh_core.model.messages import Message, Text
from dsh_core.model.requests import Request, Route, ToolSchema

_AFTER_REQUEST = ("assistant/message", "assistant/attempt", "step/start", "step/end", "turn/end")
_TORN_FRAME = Words(
    "The last zstd frame of the log is torn. Every whole line that could be read was used.",
    "日志的最后一个 zstd 帧不完整，已使用所有可读的完整行。",
)


class LogRecording:
    has_replies = True  # Or it soon will.
    is_dated = True
    identities: Sequence[str] = ()

    def __init__(self, path: Path, agent: str) -> None:
        self.agent = agent
        self._log = log = DshLog(path)
        self.header = log.header
        self.digest = log.file.digest
        self.started = log.started / 1000

    def play(self, playback: Playback) -> Iterator[float]:
        log, player = self._log, _Player(playback, self._log.own_from)
        for entry in log.entries():
            if isinstance(entry, Attempt):
                player.attempt(entry)
                yield log.bytes_read / log.file.size
            else:
                player.event(entry)
        player.begin_step()
        language = playback.session.settings.language
        if log.file.torn_frame:
            playback.notes.append(_TORN_FRAME.say(language))
        elif log.torn_line:
            playback.note_torn_line(log.torn_line)


class _Player:
    def __init__(self, playback: Playback, own_from: int) -> None:
        self._playback = playback
        self._session = playback.session
        self._own_from = own_from
        self._route = Route("unknown", "unknown")
        self._tools: tuple[ToolSchema, ...] = ()
        self._system: tuple[Message, ...] = ()
        """Up to format 2, the system prompt is in the request header and not in the history."""
        self._opening: list[Event] = []
        """From `step/start` to the request. DSH logs them after the pre-step that saw them."""
        self._request: Request | None = None
        self._streamed = False

    def event(self, event: Event) -> None:
        self._count(event)
        if event.type in _AFTER_REQUEST:
            self.begin_step()
        if event.type == "request/header":
            self._read_header(event)
        if event.seq < self._own_from:
            self._session.record(event, past=True)
        elif self._opening or event.type == "step/start":
            self._opening.append(event)
        else:
            if event.type == "assistant/message" and event.message and not self._streamed:
                self.attempt(Attempt(list(whole_reply(event.message)), event.time))
            elif event.type == "turn/end":
                self._playback.model_stopped()
            self._record(event)

    def begin_step(self) -> None:
        if not self._opening:
            return
        events, self._opening = self._opening, []
        incoming = [e.message for e in events if e.message and e.type == "user/message"]
        self._playback.clock.now = events[0].time / 1000
        self._session.begin_step(self._route, incoming)
        for event in events:
            self._record(event)
        self._request, self._streamed = self._rewritten_request(), False
        self._playback.on_request(self._request)

    def attempt(self, attempt: Attempt) -> None:
        self.begin_step()
        if self._request is None:
            return  # A fork's copy of what its parent said.
        if self._streamed:  # A retry, perhaps after a compaction.
            self._request = self._rewritten_request()
        self._streamed = True
        self._playback.clock.now = attempt.time / 1000
        pipeline = self._session.pipeline(self._request)
        for chunk in attempt.chunks:
            pipeline.feed(chunk)
        pipeline.close()
        if pipeline.reply and not pipeline.reply.finish.failed:
            self._playback.read_backs.check(self._request.messages, pipeline.message())

    def _rewritten_request(self) -> Request:
        messages = (*self._system, *self._session.history.messages)
        tools = (*self._tools, *plugin_tools(self._session, self._tools))
        return self._session.rewrite(Request(self._route, messages, tools))

    def _record(self, event: Event) -> None:
        self._playback.clock.now = event.time / 1000
        self._session.record(event)

    def _read_header(self, event: Event) -> None:
        if not isinstance(header := event.data.get("header"), dict):
            return
        config, tools, system = header.get("config"), header.get("tools"), header.get("system")
        if isinstance(config, dict):
            self._route = Route(str(config.get("provider")), str(config.get("model")))
        listed = tools if isinstance(tools, list) else ()
        self._tools = tools_from_openai([tool for tool in listed if isinstance(tool, dict)])
        ours = {tool.name for tool in self._session.tools()}
        self._session.request_sizes.recorded_plain = ours.isdisjoint(t.name for t in self._tools)
        self._system = ()
        if isinstance(system, str) and system:
            source = {"kind": "system-prompt"}
            self._system = (Message((Text(system),), role="system", id="system", source=source),)

    def _count(self, event: Event) -> None:
        counts = self._playback.counts
        if event.type == "turn/start":
            counts.turns += 1
        elif event.type == "step/start":
            counts.steps += 1
        elif event.type == "tool/call":
            counts.tool_calls += 1
        elif event.type == "compaction/summary":
            counts.compactions += 1
