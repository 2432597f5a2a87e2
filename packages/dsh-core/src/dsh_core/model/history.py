"""The fold from a session's events to what the model sees."""

from collections import Counter
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from dsh_core.model.events import DROP, Compaction, Event, Header
from dsh_core.model.messages import Message, ToolCall

_T = TypeVar("_T")


class _Sealed(list[_T]):
    """A list that only `History` changes. Plugins read it at a list's speed, with no copy."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("the history is read-only; return an Inject, or edit in llm_request")

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class History:
    """A session's events and what follows from them. Plugins read it and never change it."""

    def __init__(self, header: Header) -> None:
        self.header = header
        """The session's id, working directory and parent."""
        self.events: list[Event] = _Sealed()
        """Every event, oldest first, including those that have left the model's history."""
        self.surface: list[int] = _Sealed()
        """The seq of each entry of `messages`."""
        self.messages: list[Message] = _Sealed()
        """The model's history, before any plugin rewrites a request."""
        self.compactions: list[Compaction] = _Sealed()
        """Every compaction, oldest first."""
        self.shortened: set[str] = set()
        """Ids of messages whose text a plugin has replaced in some request."""
        self.withdrawn: set[int] = set()
        """The seq of each message that the client has since reworded."""
        self.turn = 0
        """The number of the newest turn, from 1. A turn answers one message from the person."""
        self.step = 0
        """The number of the newest step in that turn, from 1. A step is one reply of the model."""
        self.in_turn = False
        """The newest turn has not ended."""
        self.in_step = False
        """The newest step has not ended."""
        self._by_seq: dict[int, Event] = {}
        self._injected: Counter[tuple[str, str]] = Counter()
        self._summary: Event | None = None
        self._calls: dict[str, ToolCall] = {}

    @property
    def id(self) -> str:
        """The session's id."""
        return self.header.id

    @property
    def next_seq(self) -> int:
        """The seq that the next event will get."""
        return self.events[-1].seq + 1 if self.events else 0

    def event(self, seq: int) -> Event | None:
        """The event with this seq, if there is one."""
        return self._by_seq.get(seq)

    def original(self, event: Event) -> Event:
        """The full message that a pruned copy was made from; for any other event, itself."""
        while event.replaces and event.type == "tool/result":
            earlier = self._by_seq.get(event.replaces[0])
            if earlier is None or earlier.seq >= event.seq:
                break
            event = earlier
        return event

    def call(self, id: str) -> ToolCall | None:
        """The newest call with this id."""
        return self._calls.get(id)

    def call_for(self, result: Event) -> ToolCall | None:
        """The call that a result answers, asked before the result is added."""
        call_id = result.message.tool_call_id if result.message else None
        span = self._span(result)
        earlier = 0  # Some servers give several calls one id, and then the order decides.
        for at in reversed(range(span.start)):
            message = self.messages[at]
            if message.role == "assistant":
                calls = [call for call in message.tool_calls if call.id == call_id]
                return calls[earlier] if earlier < len(calls) else self.call(call_id or "")
            earlier += message.tool_call_id == call_id
        return None

    def shows(self, plugin: str, text: str) -> bool:
        """Whether the model still sees a message that `plugin` injected."""
        return self._injected[plugin, text] > 0

    def apply(self, event: Event) -> Compaction | None:
        """For the host alone: add the next event. Returns the compaction that it completes."""
        list.append(self.events, event)
        self._by_seq[event.seq] = event
        if event.message is not None:
            self._place(event, event.message)
            if event.replaces and event.type == "user/message" and self._summary:
                return self._complete_compaction(self._summary, event)
        elif event.type == DROP:
            self._drop(set(event.data["seqs"]))
            self.withdrawn.update(event.data["seqs"] if event.data.get("withdrawn") else ())
        elif event.type == "tool/call" and "arguments" not in event.data:
            # The store leaves them out, since the reply holds them too.
            call = self.call(str(event.data.get("callId")))
            event.data["arguments"] = call.arguments if call else ""
        elif event.type == "compaction/summary":
            self._summary = event
        elif event.type == "turn/start":
            self.turn, self.step = _number(event, "turn", self.turn + 1), 0
            self.in_turn = True
        elif event.type == "step/start":
            self.step, self.in_step = _number(event, "step", self.step + 1), True
        elif event.type == "step/end":
            self.in_step = False
        elif event.type == "turn/end":
            self.in_turn = self.in_step = False
        return None

    def _span(self, event: Event) -> slice:
        """The part of the history that the event's message takes the place of."""
        with suppress(ValueError):  # A range that is not in the history replaces nothing.
            if event.replaces:
                first = self.surface.index(event.replaces[0])
                return slice(first, self.surface.index(event.replaces[1], first) + 1)
            if event.before is not None:
                at = self.surface.index(event.before)
                return slice(at, at)
        return slice(len(self.surface), len(self.surface))

    def _place(self, event: Event, message: Message) -> None:
        span = self._span(event)
        self._forget(self.messages[span])
        if message.role == "user" and message.plugin:
            self._injected[message.plugin, message.text] += 1
        elif message.role == "assistant":
            self._calls.update((call.id, call) for call in message.tool_calls)
        list.__setitem__(self.surface, span, (event.seq,))
        list.__setitem__(self.messages, span, (message,))

    def _drop(self, seqs: set[int]) -> None:
        # From the end, where a passing note is found at once.
        at = len(self.surface)
        while seqs and at:
            at -= 1
            if self.surface[at] in seqs:
                seqs.remove(list.pop(self.surface, at))
                self._forget([list.pop(self.messages, at)])

    def _forget(self, messages: list[Message]) -> None:
        for message in messages:
            if message.plugin:
                self._injected[message.plugin, message.text] -= 1

    def _complete_compaction(self, event: Event, checkpoint: Event) -> Compaction:
        self._summary = None
        seqs = tuple(seq for seq in event.data.get("shadowedSeqs") or () if type(seq) is int)
        blocks = [block for block in event.data.get("summary") or () if isinstance(block, dict)]
        compaction = Compaction(
            id=str(event.data.get("compactionId") or event.seq),
            event=event,
            summary="\n".join(str(block["text"]) for block in blocks if "text" in block),
            shadowed_seqs=seqs,
            shadowed=tuple(self.original(self._by_seq[s]) for s in seqs if s in self._by_seq),
            checkpoint=checkpoint,
        )
        list.append(self.compactions, compaction)
        return compaction


def _number(event: Event, key: str, default: int) -> int:
    value = event.data.get(key)
    return value if type(value) is int else default
