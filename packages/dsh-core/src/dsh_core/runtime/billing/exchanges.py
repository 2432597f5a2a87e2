"""Pairs the requests that were measured with the replies and summaries in the log."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from dsh_core.formats.dsh_chunks import usage_from_json
from dsh_core.model.events import Activity, Compaction, Event
from dsh_core.model.history import History
from dsh_core.model.model_info import TokenUsage
from dsh_core.runtime.steps.request_sizes import Sizes

_IMPLAUSIBLE_CHARS = 20
"""No tokenizer gets this many characters into its average token."""


class Exchange(NamedTuple):
    """A request that is paid for, and its answer."""

    route: str
    seq: int
    time: float
    sizes: Sizes
    output: int
    """Characters."""
    usage: TokenUsage | None
    is_step: bool = True


def exchanges(requests: Sequence[Activity], history: History) -> Iterator[Exchange]:
    """In order. A try that got no reply is left out, since providers do not bill a refusal."""
    replies = [event for event in history.events if event.type == "assistant/message"]
    compactions = history.compactions
    refused: Sizes | None = None
    last: Exchange | None = None
    for request, following in zip(requests, [*requests[1:], None], strict=False):
        sizes = msgspec.convert(request.data, Sizes)
        if sizes.first and last and last.route == request.text:
            sizes = _after_restart(sizes, last.sizes)
        elif refused:
            sizes = _after_refusal(sizes, refused)
        end = following.seq if following else history.next_seq
        at = bisect_right(replies, request.seq, key=lambda event: event.seq)
        reply = replies[at] if at < len(replies) and replies[at].seq <= end else None
        refused = None if reply else sizes
        usage = _usage(reply, sizes)
        time = request.time / 1000
        exchange = Exchange(request.text, request.seq, time, sizes, _size(reply), usage)
        if reply:
            last = exchange
            yield exchange
        first = bisect_right(compactions, request.seq, key=_seq_of)
        for compaction in compactions[first : bisect_left(compactions, end + 1, key=_seq_of)]:
            yield _summarizing(compaction, last or exchange)


def _after_refusal(sizes: Sizes, refused: Sizes) -> Sizes:
    """It was compared with the refused request, which no cache holds."""
    return replace(
        sizes,
        cached=min(sizes.cached, refused.cached),
        plain_cached=min(sizes.plain_cached, refused.plain_cached),
        broke=sizes.broke or refused.broke,
        plain_broke=sizes.plain_broke or refused.plain_broke,
    )


def _after_restart(sizes: Sizes, before: Sizes) -> Sizes:
    """Only the size of the request before is known, so a larger one is taken to extend it."""
    head = sizes.tools + sizes.prompt
    grew = sizes.sent >= before.sent
    plain_grew = sizes.plain >= before.plain
    return replace(
        sizes,
        cached=before.sent if grew else head,
        plain_cached=before.plain if plain_grew else head,
        broke="" if grew else "old",
        plain_broke="" if plain_grew else "old",
    )


def _summarizing(compaction: Compaction, step: Exchange) -> Exchange:
    """The compactor's request is not measured. It is taken to repeat that of the step before."""
    last = step.sizes
    sizes = replace(
        last,
        cached=last.sent,
        plain_cached=last.plain,
        broke="",
        plain_broke="",
        extra=False,
        read_back=False,
    )
    # A client with a history of its own has the originals summarized, and those are not cached.
    if compaction.checkpoint.client and last.sent - last.added < last.plain:
        head = last.tools + last.prompt
        sizes = replace(sizes, sent=last.plain + last.added, cached=head, broke="old")
    event = compaction.event
    output = len(compaction.summary)
    usage = _usage(event, sizes)
    return Exchange(step.route, event.seq, event.time / 1000, sizes, output, usage, is_step=False)


def _seq_of(compaction: Compaction) -> int:
    return compaction.event.seq


def _size(reply: Event | None) -> int:
    return reply.message.size if reply and reply.message else 0


def _usage(event: Event | None, sizes: Sizes) -> TokenUsage | None:
    """None also where a server that does not count has filled in a zero or a one."""
    raw = event.data.get("usage") if event else None
    usage = usage_from_json(raw) if isinstance(raw, dict) else None
    return usage if usage and usage.total_input * _IMPLAUSIBLE_CHARS > sizes.reported else None
