"""Plays a chat transcript. Each assistant message is one step."""

import hashlib
from collections import deque
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import Run
from dsh_core.formats.transcript import Cut, transcript_from_json
from dsh_core.frontends.replay.playback import Playback, whole_reply
from dsh_core.model.errors import InputError
from dsh_core.model.events import Header

_UNDATED_START = 946_684_800.0
"""The messages of a transcript without times come a second apart from 2000-01-01."""


class TranscriptRecording:
    header = Header("")

    def __init__(self, document: Any, data: bytes) -> None:
        self.digest = hashlib.sha256(data).digest()
        self._transcript = transcript_from_json(document)
        self._times = _clock_readings(self._transcript.times)
        self.started = self._times[0] if self._times else _UNDATED_START

    def play(self, playback: Playback) -> Iterator[float]:
        run = playback.run
        counts = playback.counts
        messages = self._transcript.messages
        cuts = deque(self._transcript.cuts)
        for index in range(len(messages) + 1):
            message = messages[index] if index < len(messages) else None
            if message is None or (message.role == "user" and self._stops_before(index)):
                run.conversation.end_step()
                playback.model_stopped()
                run.conversation.end_turn()
            while cuts and cuts[0].at == index:
                self._compact(run, cuts.popleft())
                counts.compactions += 1
            if message and message.role == "assistant":
                self._step(playback, index)
                yield index / len(messages)
            elif message:
                playback.clock.now = self._times[index]
                run.add(message)
        counts.turns = run.history.turn

    def _stops_before(self, index: int) -> bool:
        last = self._transcript.messages[index - 1]
        return index > 0 and last.role == "assistant" and not last.tool_calls

    def _step(self, playback: Playback, index: int) -> None:
        """The request goes out at the time of the message before the reply."""
        transcript = self._transcript
        route = transcript.route
        reply = transcript.messages[index]
        step = playback.run.step(route, transcript.tools, cache_seconds=transcript.cache_seconds)
        playback.read_backs.check(step.request.messages, reply)
        playback.on_request(step.request)
        playback.clock.now = self._times[index]
        for chunk in whole_reply(reply):
            step.feed(chunk)
        step.finish(store=False)  # The recording went on from the reply as it was.
        source = {"kind": "model", "provider": route.provider, "model": route.model}
        playback.run.add(replace(reply, source=source), usage=transcript.usages[index])
        playback.counts.steps += 1
        playback.counts.tool_calls += len(reply.tool_calls)

    def _compact(self, run: Run, cut: Cut) -> None:
        """The head, which is the system prompt and the task, stays unless nothing else goes."""
        live = run.history.messages
        stop = len(live) - (cut.at - cut.kept_from)
        body = (
            index
            for index, message in enumerate(live)
            if message.role == "assistant" or message.source_kind == "compact-checkpoint"
        )
        start = next(body, len(live))
        if start >= stop:
            start = next((i for i, m in enumerate(live) if m.role == "user"), stop)
        if start >= stop:
            raise InputError(f"the compaction at message {cut.at} replaces no message")
        run.conversation.compact(cut.summary, start, stop)


def _clock_readings(recorded: list[float | None]) -> list[float]:
    """A time for each message. The clock never runs back, and stands still where none is given."""
    now = next((time for time in recorded if time is not None), None)
    if now is None:
        return [_UNDATED_START + index for index in range(len(recorded))]
    readings = []
    for time in recorded:
        now = max(now, time or 0.0)
        readings.append(now)
    return readings
