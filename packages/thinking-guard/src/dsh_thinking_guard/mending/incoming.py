"""A structured call while it arrives."""

from dsh_core import Block, ToolCall, ToolCallDelta, join_text, replace
from dsh_thinking_guard.mending.long_calls import Lookout


class IncomingCall:
    def __init__(self, index: int) -> None:
        self.index = index
        self.id = ""
        self.name = ""
        self.size = 0
        """Characters of arguments so far."""
        self.sent = 0
        """How many of them have been sent on."""
        self.is_begun = False
        """A delta has been sent on, so the id and the name can no longer change."""
        self.may_send = -1
        """Deltas that end by this character need not wait."""
        self.lookout: Lookout | None = None
        self.read = 0
        """The size when it was last looked at."""
        self.extra: dict[str, object] = {}
        self._parts: list[str] = []
        self._parts_read = 0
        self._end: Block | None = None

    def add(self, delta: ToolCallDelta) -> None:
        self.id = self.id or delta.id
        self.name = delta.name or self.name
        self.extra |= delta.extra or {}
        self.size += len(delta.arguments_delta)
        self._parts.append(delta.arguments_delta)

    def end(self, block: Block) -> None:
        self._end = self._end or block

    def take_unread(self) -> str:
        text = "".join(self._parts[self._parts_read :])
        self._parts_read = len(self._parts)
        self.read = self.size
        return text

    def whole(self) -> ToolCall | None:
        """None if the provider took it back. Its end counts, where an adapter has mended that."""
        if self._end is None:
            return ToolCall(self.id, self.name, self.streamed())
        if not isinstance(self._end, ToolCall):
            return None
        # pi-ai ends a call that it cannot read with no arguments.
        is_emptied = self._end.arguments == "{}" and self.size
        return replace(self._end, arguments=self.streamed()) if is_emptied else self._end

    def is_rewritten(self) -> bool:
        """Its end has other arguments than its deltas."""
        whole = self.whole()
        return whole is not None and self.size > 0 and whole.arguments != self.streamed()

    def streamed(self) -> str:
        return join_text(self._parts)

    def sent_text(self) -> str:
        return join_text(["".join(self._parts)[: self.sent]])
