"""Writes DSH's events for a loop that has only messages, so that plugins see one kind of log."""

from collections.abc import Sequence

from msgspec.structs import replace

from dsh_core.model.errors import InputError
from dsh_core.model.events import Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message, Text
from dsh_core.model.requests import Request, Route, ToolSchema
from dsh_core.runtime.sessions.session import Session

_EVENT_TYPES = {
    "system": "system/message",
    "developer": "developer/message",
    "assistant": "assistant/message",
    "tool": "tool/result",
}
_SOURCES = {"system": "system-prompt", "assistant": "model", "tool": "tool"}


class Conversation:
    """For each step: `request`, stream the reply through `session.pipeline`, `add` it and its
    tool results. When the model stops and `wants_step` is false, `end_turn`.

    It keeps nothing of its own, so a new one carries on any stored or forked session.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.history = session.history

    def add(self, message: Message, *, past: bool = False) -> Message:
        """Append a message and return it with its id. Hooks do not fire for a `past` one."""
        history = self.history
        if message.role == "user" and not message.plugin and not past:
            if history.in_step and self._model_has_stopped():
                self._deliver(self.end_turn())
            self.end_step()
            self._open_turn()
        message = replace(
            message,
            id=message.id or f"m{history.next_seq}",
            source=message.source or {"kind": _SOURCES.get(message.role, message.role)},
        )
        kind = _EVENT_TYPES.get(message.role, "user/message")
        self._append(kind, {} if kind == "user/message" else self._position(), message, past=past)
        for call in () if past else message.tool_calls:
            about = {"callId": call.id, "name": call.name, "arguments": call.arguments}
            self._append("tool/call", self._position() | about)
        return message

    def request(
        self,
        route: Route,
        tools: Sequence[ToolSchema] = (),
        *,
        allowed_tools: frozenset[str] | None = None,
        signs_reasoning: bool = False,
        wants_json: bool = False,
        instructions: Sequence[str] = (),
    ) -> Request:
        """Begin a step, add what plugins inject, and return the request to send."""
        self.end_step()
        self._open_turn()
        injected = self.session.begin_step(route, offers_tools=bool(tools))
        self._append("step/start", {"turn": self.history.turn, "step": self.history.step + 1})
        self._deliver(injected)
        request = Request(
            route,
            tuple(self.history.messages),
            tuple(tools),
            allowed_tools,
            signs_reasoning=signs_reasoning,
            wants_json=wants_json,
            instructions=tuple(instructions),
        )
        return self.session.rewrite(request)

    def wants_step(self) -> bool:
        """Ask when the model has stopped: does a plugin want another step?"""
        self.end_step()
        return self.session.inbox.wants_step

    def end_step(self) -> None:
        if self.history.in_step:
            self._append("step/end", self._position())

    def end_turn(self, reason: str = "completed") -> list[Message]:
        """`reason` is `completed`, `max-tokens`, `error` or `aborted`.

        Returns notices for the person. `add` them if the model should see them too.
        """
        self.end_step()
        if self.history.in_turn:
            self._append("turn/end", {"turn": self.history.turn, "reason": {"kind": reason}})
        notices = self.session.inbox.take_notices()
        if notices and self.session.data.frontend.autosave:
            self.session.save()
        return notices

    def compact(self, summary: str, start: int, stop: int, message: Message | None = None) -> None:
        """Report that `history.messages[start:stop]` gave way to `summary`.

        `message` takes their place; by default, a user message that holds the summary.
        """
        seqs = self.history.surface[start:stop]
        if not seqs:
            raise InputError("a compaction must replace at least one message")
        self.end_step()
        seq = self.history.next_seq
        name = f"c{len(self.history.compactions) + 1}"
        data = {
            "compactionId": name,
            "summary": [{"type": "text", "text": summary}],
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
            "shadowedSeqs": seqs,
        }
        self._append("compaction/summary", data)
        checkpoint = replace(
            message or Message((Text(summary),), role="user"),
            id=(message and message.id) or f"m{seq + 1}",
            source={"kind": "compact-checkpoint", "compactionId": name},
        )
        span = (seqs[0], seqs[-1])
        self.session.record(
            Event(seq + 1, self._now(), "user/message", {}, checkpoint, span, (seq, *seqs))
        )

    def _model_has_stopped(self) -> bool:
        last = self.history.messages[-1] if self.history.messages else None
        return last is not None and last.role == "assistant" and not last.tool_calls

    def _open_turn(self) -> None:
        if not self.history.in_turn:
            self._append("turn/start", {"turn": self.history.turn + 1})

    def _deliver(self, messages: list[Message]) -> None:
        if self.session.data.frontend.injects:
            for message in messages:
                self.add(message)

    def _position(self) -> Json:
        return {"turn": self.history.turn, "step": self.history.step}

    def _now(self) -> int:
        return int(self.session.data.frontend.clock() * 1000)

    def _append(
        self, kind: str, data: Json, message: Message | None = None, *, past: bool = False
    ) -> None:
        event = Event(self.history.next_seq, self._now(), kind, data, message)
        self.session.record(event, past=past)
