"""Matches the token counts in a Codex log with the replies that they are for."""

from dsh_core.formats.recorded import Said
from dsh_core.frontends.replay.readers.rows import count_of, usage_of
from dsh_core.model.jsonio import Json
from dsh_core.model.model_info import TokenUsage


class UsageMatcher:
    """Versions log a count before its reply or after it, and may repeat it."""

    def __init__(self) -> None:
        self._newest: Said | None = None
        self._is_awaited = False
        self.was_counted_first = False
        """Of the newest reply. Those versions count each request before they log its items."""
        self._unmatched: TokenUsage | None = None
        self._last_total: object = None
        self._has_records = False

    def written(self, reply: Said) -> None:
        if reply is not self._newest:
            self._newest = reply
            reply.usage = self.take_unmatched()
            self.was_counted_first = reply.usage is not None
        self._is_awaited = not self.was_counted_first

    def add_count(self, info: Json) -> None:
        total = info.get("total_token_usage")
        if not info or self._has_records or (total and total == self._last_total):
            return
        self._last_total = total
        self._add(info["last_token_usage"])

    def add_record(self, raw: Json) -> None:
        self._has_records = True
        self._add(raw)

    def begin_request(self) -> None:
        self._is_awaited = False

    def begin_turn(self) -> None:
        """A subagent may copy its parent's counts without the replies, and those are dropped."""
        if (usage := self.take_unmatched()) and self._newest:
            self._newest.usage = usage + (self._newest.usage or TokenUsage())
        self._is_awaited = False

    def take_unmatched(self) -> TokenUsage | None:
        usage, self._unmatched = self._unmatched, None
        return usage

    def _add(self, raw: Json) -> None:
        read = count_of(raw.get("cached_input_tokens"))
        write = count_of(raw.get("cache_write_input_tokens"))
        fresh = count_of(raw.get("input_tokens")) - read - write
        usage = usage_of(input=fresh, output=raw.get("output_tokens"), read=read, write=write)
        if usage and self._newest and self._is_awaited:
            self._newest.usage = usage + (self._newest.usage or TokenUsage())
            self._is_awaited = False
        elif usage:
            self._unmatched = usage + (self._unmatched or TokenUsage())
