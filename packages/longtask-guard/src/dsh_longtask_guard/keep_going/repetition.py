"""A stage that cuts a reply which repeats itself without end."""

from itertools import islice
from typing import Any

from dsh_core import (
    BlockEnd,
    Chunk,
    Effect,
    Finish,
    Hold,
    Markdown,
    Output,
    Reasoning,
    ReasoningDelta,
    Request,
    Stage,
    Stop,
    TextDelta,
    ToolCallDelta,
    Words,
    replace,
)
from dsh_longtask_guard.keep_going.asked_repeats import asks_for_copies, quotes
from dsh_longtask_guard.keep_going.inputs import latest_requests
from dsh_longtask_guard.keep_going.runs import (
    LONGEST_UNIT,
    MANY_COPIES,
    SHORTEST_RUN,
    Run,
    is_data,
    run_at_end,
)
from dsh_longtask_guard.state import GuardContext

_LOOK_EVERY_CHARS = 500
_RESULTS_LOOKED_AT = 10

_CUT = Words(
    "cut a reply that repeated itself {copies:,} times: {unit}",
    "截断了重复 {copies:,} 次的回复：{unit}",
)
_STOPPED = Words(
    "⚠️ Stopped: the model kept repeating itself, so its reply was cut. Send a message to go on.",
    "⚠️ 已停止：模型不断重复相同内容，回复已被截断。发送消息即可继续。",
)


class RepetitionStage:
    """Holds the copies back as soon as text repeats, and lets them go if the text moves on.

    So a reply that recovers arrives whole, and one that is cut leaves only a few copies behind.
    """

    # After text calls have been restored, and before stages that hold a whole answer.
    order = 150
    wakes_on: frozenset[str] = frozenset()

    def __init__(self, ctx: GuardContext, request: Request) -> None:
        self.held = 0
        self._ctx = ctx
        self._request = request
        self._hold = Hold()
        self._markdown = Markdown(ignore=["think", "thinking"])
        self._channel: type = TextDelta
        self._tail = ""
        self._unread = ""
        self._run: Run | None = None
        self._allowed = ""
        """Twice the piece that was last found to be wanted, to know it wherever it begins."""

    @property
    def wakes_after(self) -> int:
        """The delta that calls for a look may have to be held."""
        return _LOOK_EVERY_CHARS - len(self._unread) - 1

    def feed(self, chunk: Chunk) -> Output:
        if self._run:
            output = self._feed_in_run(chunk, self._run)
            self.held = self._hold.size
            return output
        if type(chunk) is not self._channel:
            if not isinstance(chunk, (TextDelta, ReasoningDelta)):
                return None
            self._change_channel(type(chunk))
        delta: Any = chunk
        unread = self._unread = self._unread + delta.text
        if len(unread) < _LOOK_EVERY_CHARS:
            return None
        self._run = self._look()
        if self._run is None:
            return None
        self._hold.add(chunk)
        self.held = self._hold.size
        return []

    def _change_channel(self, channel: type) -> None:
        self._channel = channel
        self._markdown.reset()
        self._tail = ""
        self._unread = ""

    def _look(self) -> Run | None:
        """The run that the text ends in, unless it is wanted."""
        text = self._tail + self._unread
        self._markdown.add(self._unread)
        self._tail = text[-2 * LONGEST_UNIT :]
        self._unread = ""
        run = run_at_end(text)
        if run is None or (2 * len(run.unit) == len(self._allowed) and run.unit in self._allowed):
            return None
        if is_data(run.unit, self._markdown.place()) or self._is_wanted(run.unit):
            self._allowed = run.unit * 2
            return None
        return run

    def _is_wanted(self, unit: str) -> bool:
        """The person asked for the copies, or they are quoted from a recent message."""
        messages = self._request.messages
        requests = latest_requests(messages)
        if any(quotes(request, unit) for request in requests):
            return True
        if self._channel is TextDelta and any(map(asks_for_copies, requests)):
            return True
        sources = (m for m in reversed(messages) if m.role != "assistant")
        copies = " ".join((unit * MANY_COPIES).split())
        recent = islice(sources, _RESULTS_LOOKED_AT)
        return len(copies) > 20 and any(copies in " ".join(m.text.split()) for m in recent)

    def _feed_in_run(self, chunk: Chunk, run: Run) -> list[Chunk | Effect]:
        if isinstance(chunk, Finish):
            return self._finish(chunk, run)
        if not isinstance(chunk, (TextDelta, ReasoningDelta, ToolCallDelta)):
            self._hold.add(chunk)
            return []
        is_same_channel = type(chunk) is self._channel
        if (
            is_same_channel
            and not isinstance(chunk, ToolCallDelta)
            and run.goes_on_with(chunk.text)
        ):
            self._hold.add(chunk)
            self._unread += chunk.text
            self._run = Run(run.unit, run.size + len(chunk.text))
            # Not on a run's first chunk: a reply that came in one piece may yet have an answer.
            return self._cut(self._run) if self._run.is_endless else []
        self._run = None
        released = self._hold.release()
        output = self.feed(chunk)
        return [*released, *([chunk] if output is None else output)]

    def _finish(self, finish: Finish, run: Run) -> list[Chunk | Effect]:
        ran_into_limit = finish.kind == "max-tokens" and run.copies >= MANY_COPIES
        if not finish.failed and (ran_into_limit or run.is_endless):
            return self._cut(run)
        return [*self._hold.release()]

    def _cut(self, run: Run) -> list[Chunk | Effect]:
        words = _CUT.fill(copies=run.copies, unit=repr(run.unit[:60]))
        self._ctx.report("repetition", words, brief=True, copies=run.copies, size=run.size)
        self._run = None
        # Enough stays for the rescue to find the run, and leave it out.
        left = 2 * len(run.unit) + SHORTEST_RUN
        kept = self._hold.release()
        if not any(map(_ends_signed_reasoning, kept)):
            kept = _without_last(kept, max(run.size - left, 0))
        return [*kept, Stop(_STOPPED.say(self._ctx.language))]


def _ends_signed_reasoning(chunk: Chunk) -> bool:
    """A client sends back what was streamed to it, and the signature covers all of the text."""
    block = chunk.block if isinstance(chunk, BlockEnd) else None
    return isinstance(block, Reasoning) and bool(block.signature)


def _without_last(chunks: list[Chunk], count: int) -> list[Chunk]:
    """`chunks`, without the last `count` characters of their text."""
    kept: list[Chunk] = []
    for chunk in reversed(chunks):
        if not isinstance(chunk, (TextDelta, ReasoningDelta)):
            kept.append(chunk)
            continue
        if len(chunk.text) > count:
            kept.append(replace(chunk, text=chunk.text[: len(chunk.text) - count]))
        count = max(count - len(chunk.text), 0)
    return kept[::-1]


def watch_reply(ctx: GuardContext, request: Request) -> list[Stage]:
    """A program that parses the reply is better served by the provider's own token limit."""
    is_on = ctx.settings.cut_repetition and not request.wants_json
    return [RepetitionStage(ctx, request)] if is_on else []
