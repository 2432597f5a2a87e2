"""Spares stages the deltas that cannot matter to them, which are most of a stream."""

from collections.abc import Callable
from typing import Any

from dsh_core.model.chunks import Chunk, ReasoningDelta, TextDelta
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS
from dsh_core.runtime.steps.stage_chain import StageChain

_MOST_MISSED_CHARS = 1_000_000


class Sleepers:
    """The stages whose `wakes_on` lets them miss plain deltas of one block, and catch up later."""

    def __init__(self, chain: StageChain) -> None:
        self.is_plain: Callable[[str], bool] | None = None
        """While they sleep: whether a delta with this text lets them sleep on."""
        self.room = 0
        """And how many more characters they may miss."""
        self.awake = [stage for stage in chain.stages if not stage.may_sleep]
        """The other stages, which are fed every delta."""
        self.missed: list[str] = []
        """The pipeline appends the text of each delta that it has not fed them."""
        self._chain = chain
        self._stages = [stage for stage in chain.stages if stage.may_sleep]
        self._last: TextDelta | ReasoningDelta = TextDelta(0, "")

    def fall_asleep(self, delta: TextDelta | ReasoningDelta) -> None:
        """After every stage has passed `delta` on. One that must see more keeps the others up."""
        characters: frozenset[str] = frozenset()
        room = _MOST_MISSED_CHARS
        for journaled in self._stages:
            stage: Any = journaled.stage
            try:
                if (wakes_on := stage.wakes_on) is None:
                    return
                if not characters.issuperset(wakes_on):
                    characters = characters.union(wakes_on) if characters else frozenset(wakes_on)
                if journaled.limits_sleep:
                    room = min(room, stage.wakes_after)
            except PLUGIN_ERRORS as error:
                self._stages.remove(journaled)
                self._chain.recover(journaled, delta, error)
                return
        self._last = delta
        self.room = room
        self.is_plain = characters.isdisjoint

    def wake(self) -> TextDelta | ReasoningDelta | None:
        """Feed them what they missed as one delta, and return that."""
        self.is_plain = None
        if not self.missed:
            return None
        delta = type(self._last)(self._last.index, "".join(self.missed))
        self.missed.clear()
        self.feed_late(delta)
        return delta

    def feed_late(self, delta: Chunk, before: int | None = None) -> None:
        """`delta` has passed the stages before that position, so they can no longer change it."""
        for stage in self._chain.stages[:before]:
            try:
                if stage.may_sleep and stage.feed(delta) is not None:
                    raise ValueError("a stage changed text that its `wakes_on` had let pass")
            except PLUGIN_ERRORS as error:
                self._chain.recover(stage, delta, error)
