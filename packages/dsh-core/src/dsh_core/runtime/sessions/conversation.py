"""Writes DSH's events for a loop that has only messages, so that plugins see one kind of log."""

from collections.abc import Sequence

from msgspec.structs import replace

from dsh_core.formats.dsh_chunks import usage_to_json
from dsh_core.model.errors import InputError
from dsh_core.model.events import DROP, ClientCopy, Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message, Text
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.requests import Route
from dsh_core.runtime.sessions.session import Session

_EVENT_TYPES = {
    "system": "system/message",
    "developer": "developer/message",
    "assistant": "assistant/message",
    "tool": "tool/result",
}
_SOURCES = {"system": "system-prompt", "assistant": "model", "tool": "tool"}


class Conversation:
    """The events of turns, steps and changes to the history. A frontend drives it through `Run`.

    It keeps nothing of its own, so a new one carries on any stored or forked session.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.history = session.history

    def add(
        self,
        message: Message,
        *,
        past: bool = False,
        client: ClientCopy | None = None,
        data: Json | None = None,
    ) -> Message:
        """Append a message and return it with its id. Hooks do not fire for a `past` one."""
        if message.role == "user" and message.source_kind in ("", "user") and not past:
            if self.history.in_step and self._model_has_stopped():
                self._deliver(self.end_turn())
            self.end_step()
            self._open_turn()
        event = self._message_event(message, client, data)
        self.session.record(event, past=past)
        for call in () if past else message.tool_calls:
            about = {"callId": call.id, "name": call.name, "arguments": call.arguments}
            self._append("tool/call", self._position() | about)
        assert event.message is not None
        return event.message

    def insert(
        self, message: Message, before: int | None, client: ClientCopy, *, past: bool = False
    ) -> None:
        """Put a message ahead of the one whose seq is `before`, or last."""
        self.session.record(replace(self._message_event(message, client), before=before), past=past)

    def prune(self, seq: int, result: Message, client: ClientCopy, *, past: bool = False) -> None:
        """Give the result at `seq` other content. As in DSH, its original stays in reach."""
        original = self.history.event(seq)
        assert original is not None and original.message is not None
        event = self._message_event(replace(result, id=original.message.id), client)
        self.session.record(replace(event, replaces=(seq, seq), sources=(seq,)), past=past)

    def drop(self, seqs: Sequence[int], *, withdrawn: bool = False) -> None:
        """Take messages out of the history. `withdrawn` ones are not meant to be found again."""
        if seqs:
            data = {"seqs": list(seqs)} | ({"withdrawn": True} if withdrawn else {})
            self._append(DROP, data)

    def begin_step(self, route: Route, *, offers_tools: bool = True) -> None:
        """Begin a step, and add what plugins inject. The settings must be fresh."""
        self.end_step()
        self._open_turn()
        injected = self.session.begin_step(route, offers_tools=offers_tools, refresh=False)
        self._append("step/start", {"turn": self.history.turn, "step": self.history.step + 1})
        self._deliver(injected)

    def wants_step(self) -> bool:
        """Ask when the model has stopped: does a plugin want another step?"""
        self.end_step()
        return self.session.inbox.wants_step

    def end_step(self) -> None:
        """End the step, if one is open."""
        if self.history.in_step:
            self._append("step/end", self._position())

    def end_turn(self, reason: str = "completed") -> list[Message]:
        """End the turn. Returns notices for the person: `add` them for the model to see too."""
        self.end_step()
        if self.history.in_turn:
            self._append("turn/end", {"turn": self.history.turn, "reason": {"kind": reason}})
        notices = self.session.inbox.take_notices()
        if notices and self.session.frontend.autosave:
            self.session.save()
        return notices

    def compact(
        self,
        summary: str,
        start: int,
        stop: int,
        message: Message | None = None,
        client: ClientCopy | None = None,
        *,
        past: bool = False,
        usage: TokenUsage | None = None,
    ) -> None:
        """Report that `history.messages[start:stop]` gave way to `summary`.

        `message` takes their place; by default, a user message that holds the summary. `usage`
        is that of the request for the summary, and goes into the bill.
        """
        seqs = self.history.surface[start:stop]
        if not seqs:
            raise InputError("a compaction must replace at least one message")
        self.end_step()
        seq = self.history.next_seq
        name = f"c{len(self.history.compactions) + 1}"
        data: Json = {
            "compactionId": name,
            "summary": [{"type": "text", "text": summary}],
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
            "shadowedSeqs": seqs,
        }
        if usage:
            data["usage"] = usage_to_json(usage)
        self._append("compaction/summary", data, past=past)
        checkpoint = replace(
            message or Message((Text(summary),), role="user"),
            id=(message and message.id) or f"m{seq + 1}",
            source={"kind": "compact-checkpoint", "compactionId": name},
        )
        span = (seqs[0], seqs[-1])
        event = Event(seq + 1, self._now(), "user/message", {}, checkpoint, span, (seq, *seqs))
        self.session.record(replace(event, client=client), past=past)

    def _message_event(
        self, message: Message, client: ClientCopy | None, data: Json | None = None
    ) -> Event:
        seq = self.history.next_seq
        message = replace(
            message,
            id=message.id or f"m{seq}",
            source=message.source or {"kind": _SOURCES.get(message.role, message.role)},
        )
        kind = _EVENT_TYPES.get(message.role, "user/message")
        data = {} if kind == "user/message" else self._position() | (data or {})
        return Event(seq, self._now(), kind, data, message, client=client)

    def _model_has_stopped(self) -> bool:
        last = self.history.messages[-1] if self.history.messages else None
        return last is not None and last.role == "assistant" and not last.tool_calls

    def _open_turn(self) -> None:
        if not self.history.in_turn:
            self._append("turn/start", {"turn": self.history.turn + 1})

    def _deliver(self, messages: list[Message]) -> None:
        if self.session.frontend.injects:
            for message in messages:
                self.add(message)

    def _position(self) -> Json:
        return {"turn": self.history.turn, "step": self.history.step}

    def _now(self) -> int:
        return int(self.session.frontend.clock() * 1000)

    def _append(self, kind: str, data: Json, *, past: bool = False) -> None:
        self.session.record(Event(self.history.next_seq, self._now(), kind, data), past=past)
