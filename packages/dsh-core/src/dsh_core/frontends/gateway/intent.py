"""Tells a step of the task from a request for a summary, and from other side requests."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

from dsh_core.engine import Entry
from dsh_core.frontends.gateway.evidence import DSH_SESSION_HEADER
from dsh_core.frontends.gateway.pastes import MANY_LABELS, Paste
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.model.requests import Purpose

_DSH_COMPACTION_HEADER = "x-deepseek-harness-compact"
_EDGE_CHARS = 2000
"""Words are looked for this far from either end of a message."""
_LONG_PASTE_CHARS = 20_000
_MANY_REPLIES = 10
_MENTIONS_SUMMARY = re.compile(
    r"""summar | \bsum\W(?:\w+\W)?up\b | compact | condens | checkpoint | hand-?o(?:ff|ver) | recap
    | whoever\Wcontinues | 概括 | 交接 | まとめ | 引き継
    | zusammenfass | r[ée]sum[éeio] | riassu | резюм | сводк
    | 摘要 | 总结 | 總結 | 压缩 | 要約 | 요약""",
    re.IGNORECASE | re.VERBOSE,
)
# People ask for summaries too, in the course of a task, so this takes a client's set phrases only.
_ASKS_FOR_SUMMARY = re.compile(
    r"""(?: summari[sz]e | condense | (?:write|create|produce|provide) [^.\n]{0,40} summary\ of )
        \ (?:the|this|our)\ (?:whole\ |entire\ )? (?:conversation|session)\ (?:so\ far|above)
      | performing\ a\ context\ checkpoint
      | (?:总结|概括) (?:一下)? (?:以上|上述|到目前为止|迄今为止) 的? (?:对话|会话)""",
    re.IGNORECASE | re.VERBOSE,
)
_AGENTS_OWN_WORDS = re.compile(
    r"you are (?:a|performing a) context (?:summari[sz]ation|checkpoint)", re.IGNORECASE
)


class Intent:
    """What the request itself says. A step that is taken for a summary loses its repairs."""

    def __init__(self, request: ClientRequest) -> None:
        self._request = request
        self._has_results = any(entry.role == "tool" for entry in request.entries)
        ends_in_reply = request.entries[-1].role == "assistant"
        self.is_prefilled = ends_in_reply and not (request.is_paused or request.asks_for_compaction)

    @property
    def purpose(self) -> Purpose:
        """For a request that pastes no history."""
        request = self._request
        if request.counts_tokens or self.is_prefilled:
            return "side"
        if request.asks_for_compaction or _DSH_COMPACTION_HEADER in request.headers:
            return "compaction"
        if self._has_results and not request.tools:
            return "compaction"  # Clients take the tools away for it, in any language.
        if _ASKS_FOR_SUMMARY.search(self._closing_words) and self._replies:
            return "compaction"
        inputs = len(request.entries) - request.prompt_length
        asks_for_title = DSH_SESSION_HEADER in request.headers and not request.tools and inputs == 1
        return "side" if asks_for_title else "step"

    @property
    def mentions_summary(self) -> bool:
        return bool(_MENTIONS_SUMMARY.search(self._closing_words))

    @cached_property
    def paste(self) -> Paste | None:
        """All its text, if it may hold a pasted history: it has no tool results of its own."""
        if self._has_results:
            return None
        return Paste(self._request.entries)

    @property
    def may_summarize_paste(self) -> bool:
        """Whether it is a request for a summary, should it turn out to quote a session."""
        if self._request.counts_tokens:
            return False
        if self._request.tools:  # A subagent's task may quote its parent.
            return bool(_ASKS_FOR_SUMMARY.search(self._all_words))
        size = sum(len(entry.message.text) for entry in self._request.entries)
        return size >= _LONG_PASTE_CHARS or bool(_MENTIONS_SUMMARY.search(self._all_words))

    @property
    def is_clients_compaction(self) -> bool:
        """An agent asks for the summary of its own history, and cannot go on if that is refused.

        Anyone else who wants a long text summarized must hear that it is too long.
        """
        if self._request.counts_tokens:
            return False
        if not self._request.tools and _AGENTS_OWN_WORDS.search(self._all_words):
            return True
        if not _ASKS_FOR_SUMMARY.search(self._all_words):
            return False
        has_labels = self.paste is not None and self.paste.labels >= MANY_LABELS
        return has_labels or self._replies >= _MANY_REPLIES

    @property
    def _replies(self) -> int:
        return sum(entry.role == "assistant" for entry in self._request.entries)

    @cached_property
    def _closing_words(self) -> str:
        entries = self._request.entries[: -1 if self.is_prefilled else None]
        closing = takewhile(
            lambda entry: entry.role not in ("assistant", "tool"), reversed(entries)
        )
        return _edges([entry for entry in closing if entry.role == "user"])

    @cached_property
    def _all_words(self) -> str:
        """The closing words, and the system prompt's."""
        prompt = self._request.entries[: self._request.prompt_length]
        return f"{_edges(prompt)}\n{self._closing_words}"


def _edges(entries: Sequence[Entry]) -> str:
    texts = (entry.message.text for entry in entries)
    return "\n".join(f"{text[:_EDGE_CHARS]}\n{text[_EDGE_CHARS:][-_EDGE_CHARS:]}" for text in texts)
