"""Mends the outgoing copy of a history that a provider would refuse for good."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dsh_core import (
    Message,
    Phrase,
    ProviderError,
    Request,
    Retry,
    Words,
    replace,
    shared_prefix,
)
from dsh_longtask_guard.keep_going.history_ids import CallIds
from dsh_longtask_guard.keep_going.history_rounds import Fault, Round
from dsh_longtask_guard.state import GuardContext

_STRICT_RECORD = "strict-history"
_TOLD_RECORD = "mended-history"
_MAY_BE_THE_HISTORY = ("pairing", "roles", "invalid")
_MENDED = Words("history mended: {faults}", "已修复历史：{faults}")
_FAULTS: dict[Fault, Words] = {
    "no-result": Words("a call had no result", "有调用没有结果"),
    "no-name": Words("a call had no name", "有调用没有名称"),
    "no-call": Words("a result had no call", "有结果没有对应的调用"),
    "id": Words("a call's id was empty or repeated", "有调用的 id 为空或重复"),
    "arguments": Words("a call's arguments were cut or broken", "有调用的参数被截断或已损坏"),
    "empty": Words("a message or its text was empty", "有消息或其文字为空"),
    "order": Words("a result did not follow its call", "有结果没有紧跟其调用"),
    "repeats": Words("reasoning repeated itself without end", "有推理不断重复"),
}


class _Position(NamedTuple):
    """Where a round begins."""

    given: int
    mended: int
    calls: int


class _Mender:
    """Keeps the last request, so that a step looks only at the rounds that changed."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.mended: list[Message] = []
        self._given: tuple[Message, ...] = ()
        self._starts: list[_Position] = []
        self._ids = CallIds()

    def follow(self, messages: tuple[Message, ...]) -> dict[str, set[Fault]]:
        """Returns the faults that it met, by the id of their round's first message."""
        start = self._rewind(shared_prefix(self._given, messages))
        self._given = messages
        found = {}
        for part in _rounds(messages[start:]):
            self._starts.append(_Position(start, len(self.mended), len(self._ids)))
            start += len(part)
            mended = Round(part, self._ids, self.strict)
            self.mended += mended.mended
            # A plugin that asks again after an empty reply has told the person already.
            is_told = mended.faults == {"empty"} and part[-1].plugin is not None
            if mended.faults and not is_told:
                found[part[0].id] = mended.faults
        return found

    def _rewind(self, shared: int) -> int:
        """Forget each round that may have changed or grown. Returns where the first one began."""
        start = _Position(0, 0, 0)
        while self._starts:
            start = self._starts.pop()
            if start.given < shared:
                break
        del self.mended[start.mended :]
        self._ids.keep_first(start.calls)
        return start.given


def mend_history(ctx: GuardContext, request: Request) -> Request:
    """`request` itself, if its history is valid."""
    if not ctx.settings.mend_history:
        return request
    strict = _is_strict(ctx)
    mender: _Mender | None = ctx.cache.get("history")
    if mender is None or mender.strict != strict:
        mender = _Mender(strict)
        ctx.cache["history"] = mender
    for message_id, faults in mender.follow(request.messages).items():
        _tell_once(ctx, message_id, faults)
    mended = tuple(mender.mended)
    return request if mended == request.messages else replace(request, messages=mended)


def mend_after_refusal(ctx: GuardContext, request: Request, error: ProviderError) -> Retry | None:
    """Try the strict form once. It stays if the provider takes it, so that the cache holds."""
    if not ctx.settings.mend_history or error.kind not in _MAY_BE_THE_HISTORY:
        return None
    moment = ctx.session.next_seq
    switches = ctx.records.read(_STRICT_RECORD)
    if switches and switches[-1]["at"] == moment:
        if switches[-1]["on"]:
            ctx.records.append(_STRICT_RECORD, {"on": False, "at": moment})
        return None
    mender = _Mender(strict=True)
    mender.follow(request.messages)
    if tuple(mender.mended) == request.messages:
        return None
    ctx.records.append(_STRICT_RECORD, {"on": True, "at": moment})
    return Retry()


def _is_strict(ctx: GuardContext) -> bool:
    switches = ctx.records.read(_STRICT_RECORD)
    return bool(switches and switches[-1]["on"])


def _rounds(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    start = 0
    for at in range(1, len(messages)):
        if messages[at].role == "assistant" and messages[at - 1].role != "assistant":
            yield messages[start:at]
            start = at
    if messages:
        yield messages[start:]


def _tell_once(ctx: GuardContext, message_id: str, faults: set[Fault]) -> None:
    if "history told" not in ctx.cache:
        ctx.cache["history told"] = set(ctx.records.read(_TOLD_RECORD))
    told: set[str] = ctx.cache["history told"]
    if message_id in told:
        return
    told.add(message_id)
    ctx.records.append(_TOLD_RECORD, message_id)
    named = [fault for fault in _FAULTS if fault in faults]
    words = Phrase.join((_FAULTS[fault].fill() for fault in named), "; ", "；")
    ctx.report("history", _MENDED.fill(faults=words), brief=True, faults=named)
