"""Plays a recorded conversation. Each reply is one step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from dsh_core.formats.recorded import Cleared, Compacted, Entry, Said, Transcript
from dsh_core.frontends.replay.gateway_replies import through_gateway
from dsh_core.frontends.replay.playback import Playback, whole_reply
from dsh_core.frontends.replay.readers.entries import is_reply
from dsh_core.frontends.replay.readers.rows import Skipped
from dsh_core.model.chunks import FinishKind
from dsh_core.model.errors import InputError
from dsh_core.model.events import ClientCopy, Header, TurnEndReason
from dsh_core.model.messages import PROMPT_ROLES, Message
from dsh_core.model.requests import ToolSchema

_HOUR = 3600.0
_CLEARED = "[Old tool result content cleared]"
_BROKEN_ENDINGS: dict[FinishKind | None, TurnEndReason] = {"aborted": "aborted", "error": "error"}


@dataclass(frozen=True)
class Origin:
    """The agent that made a recording."""

    agent: str
    header: Header = field(default_factory=lambda: Header(""))
    skipped: Skipped = field(default_factory=Skipped)
    needs_gateway: bool = True
    drops_refused_thinking: bool = False
    """So the gateway may change its requests even where signatures bind."""
    drops_broken_replies: bool = False
    """It logs a reply that failed or was cut off, and never sends it back."""


class TranscriptRecording:
    """One without times is taken to end at `written`, with its messages a second apart."""

    def __init__(
        self, transcript: Transcript, digest: bytes, written: float, origin: Origin
    ) -> None:
        self._transcript = transcript
        self._origin = origin
        self.agent = origin.agent
        self.header = origin.header
        self.digest = digest
        entries = transcript.entries
        self.has_replies = any(map(is_reply, entries))
        self.is_dated = any(entry.time is not None for entry in entries)
        self._times = _clock_readings(entries, written)
        self.started = self._times[0] if entries else written
        self.identities: Sequence[str] = list(_identities(entries))

    def play(self, playback: Playback) -> Iterator[float]:
        player = _Player(playback, self._transcript, self._origin)
        entries = self._transcript.entries
        for index, (entry, time) in enumerate(zip(entries, self._times, strict=True)):
            player.play(entry, time, entries[index + 1] if index + 1 < len(entries) else None)
            if is_reply(entry):
                yield index / len(entries)
        player.end_turn()
        playback.counts.turns = playback.run.history.turn
        playback.unknown_rows += self._origin.skipped.kinds
        if line := self._origin.skipped.torn_line:
            playback.note_torn_line(line)


class _Player:
    def __init__(self, playback: Playback, transcript: Transcript, origin: Origin) -> None:
        self._playback = playback
        self._run = playback.run
        self._origin = origin
        self._tools = _tools_of(transcript)
        self._cache_seconds = _HOUR if transcript.long_cache else None
        self._copies_left = max(playback.copied, transcript.inherited)
        self._positions: dict[Said, int] = {}
        """How many messages had joined the history before each."""
        self._message_count = 0
        self._ending: TurnEndReason | None = None
        """How the turn ends, unless another reply shows that the agent went on."""
        replies = [e for e in transcript.entries if isinstance(e, Said) and is_reply(e)]
        self._had_plugins = through_gateway(self._run.host, replies)

    def play(self, entry: Entry, time: float, following: Entry | None) -> None:
        is_prompt = isinstance(entry, Said) and entry.message.role == "user"
        # A reply straight after a compaction shows that the turn went on.
        is_between_turns = isinstance(entry, Compacted) and not (following and is_reply(following))
        if self._ending and (is_prompt or is_between_turns):
            self.end_turn()
        if isinstance(entry, Said):
            self._positions[entry] = self._message_count
            self._say(entry, time)
            return
        self._playback.clock.now = time
        if isinstance(entry, Compacted):
            self._compact(entry)
        elif isinstance(entry, Cleared):
            self._clear(entry.call_ids)
        else:
            self._ending = self._ending or "aborted"

    def end_turn(self) -> None:
        self._run.conversation.end_step()
        self._playback.model_stopped()
        self._run.conversation.end_turn(self._ending or "completed")
        self._ending = None

    def _say(self, said: Said, time: float) -> None:
        message = said.message
        is_models = is_reply(said)
        if is_models:
            route = said.route
            source = {"kind": "model", "provider": route.provider, "model": route.model}
            message = replace(message, source=source)
        is_copy = self._copies_left > 0
        if is_copy:
            self._copies_left -= is_models
        elif is_models:
            self._step(said, time)
        self._playback.clock.now = time
        self._run.add(message, past=is_copy, usage=None if is_copy else said.usage)
        self._message_count += 1
        if not is_models:
            return
        broken = _BROKEN_ENDINGS.get(said.finish)
        self._ending = None if message.tool_calls else broken or "completed"
        if broken and self._origin.drops_broken_replies:
            self._run.conversation.drop(self._run.history.surface[-1:])
            self._message_count -= 1
            self._ending = broken

    def _step(self, reply: Said, time: float) -> None:
        """The request goes out at the time of the message before the reply."""
        playback = self._playback
        origin = self._origin
        playback.session.request_sizes.recorded_plain = reply not in self._had_plugins
        step = self._run.step(
            reply.route,
            self._tools,
            cache_seconds=self._cache_seconds,
            leaves_signed_alone=origin.needs_gateway and not origin.drops_refused_thinking,
        )
        playback.read_backs.check(step.request.messages, reply.message)
        playback.on_request(step.request)
        playback.clock.now = time
        for chunk in whole_reply(reply.message, reply.finish):
            step.feed(chunk)
        step.finish(store=False)  # The recording went on from the reply as it was.
        playback.counts.steps += 1
        playback.counts.tool_calls += len(reply.message.tool_calls)

    def _compact(self, compacted: Compacted) -> None:
        live = self._run.history.messages
        here = self._message_count
        first_kept = self._positions.get(compacted.kept_from, here) if compacted.kept_from else here
        stop = len(live) - (here - first_kept)
        if not compacted.keeps_task:  # No agent keeps a result without its call.
            stop = self._run.step_start(stop)
        is_copy = self._copies_left > 0
        if compacted.keeps_task:
            start = _after_task(live, stop)
            if start >= stop:
                raise InputError(f"the compaction at message {here} replaces no message")
        else:
            start = next((at for at, m in enumerate(live) if m.role not in PROMPT_ROLES), len(live))
            stop = max(stop, start + 1)
            if start == len(live):  # The log begins with the summary of another.
                self._run.add(Message.of("user", compacted.summary), past=True)
        # The bill knows by this that the summarizer is sent the originals.
        client = ClientCopy("summary") if self._origin.needs_gateway else None
        self._run.conversation.compact(
            compacted.summary, start, stop, client=client, past=is_copy, usage=compacted.usage
        )
        self._playback.counts.compactions += not is_copy

    def _clear(self, call_ids: frozenset[str]) -> None:
        history = self._run.history
        for seq, message in list(zip(history.surface, history.messages, strict=True)):
            if message.tool_call_id in call_ids:
                cleared = message.with_text(_CLEARED)
                past = self._copies_left > 0
                self._run.conversation.prune(seq, cleared, ClientCopy("cleared"), past=past)


def _identities(entries: Sequence[Entry]) -> Iterator[str]:
    """Replies that look alike, as in a redacted log, are numbered."""
    seen: Counter[str] = Counter()
    for entry in entries:
        if isinstance(entry, Said) and entry.identity:
            seen[entry.identity] += 1
            yield f"{entry.identity} {seen[entry.identity]}"


def _tools_of(transcript: Transcript) -> tuple[ToolSchema, ...]:
    messages = (entry.message for entry in transcript.entries if isinstance(entry, Said))
    called = {call.name: ToolSchema(call.name) for m in messages for call in m.tool_calls}
    return tuple((called | {tool.name: tool for tool in transcript.tools}).values())


def _after_task(live: Sequence[Message], stop: int) -> int:
    """The system prompt and the task stay, unless nothing else goes."""
    body = (
        index
        for index, message in enumerate(live)
        if message.role == "assistant" or message.source_kind == "compact-checkpoint"
    )
    start = next(body, len(live))
    if start < stop:
        return start
    return next((index for index, message in enumerate(live) if message.role == "user"), stop)


def _clock_readings(entries: Sequence[Entry], written: float) -> list[float]:
    """A time for each entry. The clock never runs back, and stands still where none is given."""
    now = next((entry.time for entry in entries if entry.time is not None), None)
    if now is None:
        return [float(max(int(written) - back, 0)) for back in reversed(range(len(entries)))]
    readings = []
    for entry in entries:
        now = max(now, entry.time or 0.0)
        readings.append(now)
    return readings
