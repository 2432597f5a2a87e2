"""The last request and its shortened form, kept so that a step looks only at what is new."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial

from dsh_core import Message, Route, ToolSchema, shared_prefix
from dsh_longtask_guard.context_size.calls import UNKNOWN_CALL, KnownCalls
from dsh_longtask_guard.context_size.measures import Weight
from dsh_longtask_guard.context_size.parts import Part, images_in, parts_of, with_parts
from dsh_longtask_guard.context_size.repeats import ShownLines
from dsh_longtask_guard.context_size.rows import Movable, Row, Totals, may_move
from dsh_longtask_guard.context_size.stub_text import IMAGE_NOTE
from dsh_longtask_guard.context_size.stubs import THINKING, Stubs
from dsh_longtask_guard.context_size.thinking import is_signed, without_thinking
from dsh_longtask_guard.context_size.trimming import as_target, trim
from dsh_longtask_guard.context_size.weights import tools_weight, weight_of
from dsh_longtask_guard.state import GuardContext


class RequestCache:
    """Makes the recorded edits. It decides nothing, so it can be rebuilt at any time."""

    def __init__(self, ctx: GuardContext) -> None:
        self.stubs = Stubs(ctx)
        self.settings = ctx.settings
        self.rows: list[Row] = []
        self.messages: list[Message] = []
        self.shown: list[Message] = []
        self.lines = ShownLines()
        self.replies: list[int] = []
        """The position of each reply."""
        self.answers: list[int] = []
        """The position of each reply that ended a turn."""
        self.signed: dict[Route | None, list[int]] = {}
        """By author, the positions of the replies whose signed thinking is still sent."""
        self._calls = KnownCalls()
        self._tools: tuple[ToolSchema, ...] = ()
        self._tools_weight = Weight()

    @property
    def first_unseen(self) -> int:
        """The position after the newest reply. The model has not seen what follows.

        A reply with neither text nor a call made no use of what it saw, and does not count.
        """
        for position in reversed(self.replies):
            reply = self.messages[position]
            if reply.tool_calls or reply.text.strip():
                return position + 1
        return 0

    @property
    def weight(self) -> Weight:
        """Of the request as it would be sent now."""
        return self.totals(len(self.rows)).weight + self._tools_weight

    def totals(self, count: int) -> Totals:
        """The sums over the first `count` rows."""
        return self.rows[count - 1].totals if count > 0 else Totals()

    def first_movable(self, start: int) -> int:
        """The first position from `start` on that an ordinary batch could change."""
        wanted = self.totals(start).movable + 1
        return bisect_left(self.rows, wanted, key=lambda row: row.totals.movable)

    def set_tools(self, tools: tuple[ToolSchema, ...]) -> None:
        if tools != self._tools:
            self._tools = tools
            self._tools_weight = tools_weight(tools)

    def follow(self, messages: Sequence[Message]) -> None:
        start = shared_prefix(self.messages, list(messages))
        self._cut(start)
        for message in messages[start:]:
            self.append(self.new_row(message))

    def refresh(self, start: int) -> None:
        """Call it after a new record for the message at `start`, or for a later one."""
        rows = self.rows[start:]
        self._cut(start)
        for row in rows:
            self.append(Row(row.message, row.message, row.step, row.calls, row.files, row.parts))

    def append(self, row: Row) -> None:
        """Make the recorded edits in a new row, and add it."""
        position = len(self.rows)
        message = row.message
        texts = self._edited_texts(row)
        for key, size in images_in(message).items():
            if self.stubs.is_left_out(message, key):
                texts[key] = IMAGE_NOTE
            else:
                row.images[key] = size
        row.shown = with_parts(message, texts)
        if self.stubs.is_left_out(message, THINKING):
            row.shown = without_thinking(row.shown)
        for part in row.parts:
            shown_text = texts.get(part.key, part.text)
            self.lines.add(position, partial(as_target, part, shown_text, position))
        if message.role == "assistant":
            self.replies.append(position)
            if row.is_answer:
                self.answers.append(position)
            if is_signed(row.shown):
                self.signed.setdefault(message.route, []).append(position)
        row.totals = _with_row(self.totals(position), row)
        self.rows.append(row)
        self.messages.append(message)
        self.shown.append(row.shown)

    def new_row(self, message: Message) -> Row:
        """The row that `message` would get at the end, before any edit."""
        row = Row(message, message, len(self.replies), self.rows[-1].calls if self.rows else {})
        if message.role == "assistant":
            row.step += 1
            row.calls = {call.id: self._calls.facts_of(call) for call in message.tool_calls}
            row.files = frozenset().union(*(facts.files for facts in row.calls.values()))
        elif row.answers:
            row.files = row.answers.files
        row.parts = self._parts_in(row)
        return row

    def _parts_in(self, row: Row) -> list[Part]:
        """What the user and the system prompt say is never edited, so it has no parts."""
        message = row.message
        if message.role not in ("assistant", "tool") or not message.id:
            return []
        answers = (row.answers or UNKNOWN_CALL) if message.role == "tool" else None
        return parts_of(message, answers, self.stubs.of_whole_text(message), self._calls)

    def _edited_texts(self, row: Row) -> dict[str, str]:
        """By key, what is shown for each part that has a record. Notes in `row` what may move."""
        texts = {}
        for part in row.parts:
            stub = self.stubs.find(row.message, part)
            if stub and stub["form"] == "trimmed":
                trimmed = trim(part, self.lines, stub["id"])
                texts[part.key] = trimmed.text
                row.has_notes |= trimmed.has_notes
                row.borrowed += trimmed.borrowed
            elif stub:
                texts[part.key] = stub["text"]
            if not (stub and stub["form"] == "stub") and may_move(part, self.settings):
                shown_chars = len(texts.get(part.key, part.text))
                row.movable.append(Movable(len(self.rows), part, shown_chars))
        return texts

    def _cut(self, count: int) -> None:
        del self.rows[count:]
        del self.messages[count:]
        del self.shown[count:]
        self.lines.remove_from(count)
        for positions in (self.replies, self.answers, *self.signed.values()):
            del positions[bisect_left(positions, count) :]


def request_cache(ctx: GuardContext) -> RequestCache:
    cache: RequestCache | None = ctx.cache.get("request")
    if cache is None or (cache.settings is not ctx.settings and cache.settings != ctx.settings):
        cache = RequestCache(ctx)
        ctx.cache["request"] = cache
    return cache


def _with_row(totals: Totals, row: Row) -> Totals:
    thinking = len(row.shown.reasoning) if is_signed(row.shown) else 0
    return Totals(
        totals.plain_chars + row.message.size,
        totals.shown_chars + row.shown.size,
        totals.weight + weight_of(row.shown),
        totals.movable + len(row.movable),
        totals.saving + sum(item.saving for item in row.movable),
        totals.thinking_chars + thinking,
    )
