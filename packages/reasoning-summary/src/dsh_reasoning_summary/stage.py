"""Takes the summary out of a tool step, and lets every other reply through as it came.

Only a tool call shows that a tag was a summary, so the tag waits for one, within these limits.
"""

from collections.abc import Callable

from dsh_core import Chunk, Finish, Output, Reclassify, TextDelta, ToolCallDelta
from dsh_reasoning_summary.backlog import Backlog
from dsh_reasoning_summary.tag_parser import Tag, TagParser

MAX_TAG_CHARS = 4000
"""A longer tag is shown, though still relayed."""
MAX_AFTER_TAG = 500
"""Characters after a tag, of text and of reasoning, until the reply is taken for an answer."""
MAX_HIDDEN_CHARS = 100_000
"""What `hideToolStepText` holds."""
SPIN_TAGS = 2
_TAG_START = frozenset("<")


class SummaryStage:
    order = 300

    def __init__(self, hide_text: bool, on_hide: Callable[[Tag | None], None]) -> None:
        self.summary: Tag | None = None
        """The first tag ahead of the first tool call."""
        self._hide_text = hide_text
        self._on_hide = on_hide
        self._parser = TagParser()
        self._backlog = Backlog()
        self._called = self._hid = False
        self._flowing: int | None = None
        """The text block whose deltas need no look unless they hold a `<`."""
        self._is_passing = False
        """So it is with the block of the newest delta."""

    @property
    def held(self) -> int:
        return self._backlog.size

    @property
    def wakes_on(self) -> frozenset[str] | None:
        return _TAG_START if self._is_passing else None

    @property
    def spinning(self) -> bool:
        """The model writes summary after summary in place of a call."""
        return not self._called and len(self._parser.tags) >= SPIN_TAGS

    def feed(self, chunk: Chunk) -> Output:
        if type(chunk) is TextDelta:
            self._is_passing = chunk.index == self._flowing and "<" not in chunk.text
            if self._is_passing:
                self._parser.skip(chunk.text)
                return None
            return self._text(chunk)
        self._is_passing = True
        if type(chunk) is ToolCallDelta or (self._called and type(chunk) is Finish):
            return None if self._called and not self.held else [*self._take_tags(), chunk]
        if type(chunk) is Reclassify:
            # The text so far was reasoning, where a tag does not count.
            return [*self._start_over()[1].release(), chunk]
        backlog = self._backlog
        if not backlog.size:
            return None
        backlog.add(chunk)
        limit = MAX_HIDDEN_CHARS if self._hide_text else MAX_AFTER_TAG
        return backlog.release() if type(chunk) is Finish or backlog.other_size > limit else ()

    def _text(self, delta: TextDelta) -> Output:
        if self._called and self._hide_text:
            self._note_hiding()
            return ()
        if self._called and not self.summary:
            return None  # A tag that came too late is not relayed, so it stays.
        if not delta.text:
            return ()
        parser, backlog = self._parser, self._backlog
        parser.feed(delta.text)
        backlog.add(delta)
        stop = self._hold_from()
        out = [] if backlog.only_space_before(stop) else backlog.release(stop)
        self._flowing = delta.index if parser.idle and not backlog.size else None
        return None if len(out) == 1 and out[0] is delta else out

    def _hold_from(self) -> int:
        """No rule here turns true again once false, so the cuts cannot change the outcome."""
        parser = self._parser
        tags, now = parser.tags, parser.position
        if self._hide_text:
            spins = len(tags) >= SPIN_TAGS and now - tags[SPIN_TAGS - 1].end > MAX_AFTER_TAG
            return now if spins or now > MAX_HIDDEN_CHARS else 0
        if tags:
            first = tags[0]
            waits = first.end - first.start <= MAX_TAG_CHARS and now - first.end <= MAX_AFTER_TAG
            return first.start if waits else now
        opened = parser.opened_at
        return opened if opened is not None and now - opened <= MAX_TAG_CHARS else parser.settled

    def _take_tags(self) -> list[Chunk]:
        """Now that this is known to be a tool step: what was held, without its tags."""
        parser, backlog = self._start_over()
        tags = parser.tags
        if not self._called:
            if not tags and (unclosed := parser.unclosed()):
                tags = [unclosed]
            self._called, self.summary = True, tags[0] if tags else None
        if self._hide_text:
            spans = [(backlog.start, parser.position)] if backlog.size else []
        else:
            spans = [(tag.start, tag.end) for tag in tags if tag.start >= backlog.start]
        if not spans:
            return backlog.release()
        self._note_hiding()
        return backlog.release_without(spans)

    def _start_over(self) -> tuple[TagParser, Backlog]:
        """Returns the parser and backlog of the text so far."""
        old = self._parser, self._backlog
        self._parser, self._backlog, self._flowing = TagParser(), Backlog(), None
        return old

    def _note_hiding(self) -> None:
        if not self._hid:
            self._hid = True
            self._on_hide(self.summary)
