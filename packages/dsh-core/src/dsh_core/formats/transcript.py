"""Chat transcripts: a JSON list of OpenAI messages, or an object that holds one."""

from collections import Counter
from typing import Any, NamedTuple

from dsh_core.formats.openai_messages import message_from_openai, tools_from_openai
from dsh_core.formats.recorded import LAST_SECOND, MOST_TOKENS, Compacted, Entry, Said, Transcript
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.requests import NO_ROUTE, Route

MAX_TRANSCRIPT_BYTES = 256 << 20
TRANSCRIPT_SHAPE = 'a transcript is a JSON list of chat messages, or {"messages": [...]}'
_ROLES = ("system", "developer", "user", "assistant", "tool")


class _Cut(NamedTuple):
    """A compaction, by indexes into the transcript's messages."""

    at: int
    """The first message after it."""
    kept_from: int
    """The first message that stays as it was."""
    summary: str


def transcript_from_json(document: Any) -> Transcript:
    if isinstance(document, list):
        document = {"messages": document}
    if not isinstance(document, dict) or not isinstance(document.get("messages"), list):
        raise InputError(TRANSCRIPT_SHAPE)
    route = Route(
        str(document.get("provider") or NO_ROUTE.provider),
        str(document.get("model") or document.get("recorded_model") or NO_ROUTE.model),
    )
    said = [
        Said(_message(raw, index), _time(raw), route, _usage(_token_counts(raw)))
        for index, raw in enumerate(document["messages"])
    ]
    marks = document.get("compactions") or []
    if not isinstance(marks, list):
        raise InputError('"compactions" must be a list')
    cuts = [_cut(raw, index, len(said)) for index, raw in enumerate(marks)]
    entries: list[Entry] = list(said)
    cuts.sort(key=lambda cut: cut.at)
    for cut in reversed(cuts):
        kept_from = said[cut.kept_from] if cut.kept_from < cut.at else None
        entries.insert(cut.at, Compacted(cut.summary, kept_from=kept_from, keeps_task=True))
    long_cache = any(_token_counts(raw)["write_1h"] for raw in document["messages"])
    return Transcript(entries, tools_from_openai(document.get("tools")), long_cache)


def _token_counts(raw: Json) -> Counter[str]:
    usage = raw.get("usage")
    fields = usage.items() if isinstance(usage, dict) else ()
    return Counter({name: n for name, n in fields if type(n) is int and 0 < n < MOST_TOKENS})


def _usage(count: Counter[str]) -> TokenUsage | None:
    usage = TokenUsage(count["miss"], count["output"], count["read"], count["write"])
    return usage if usage.total_input else None


def _time(raw: Json) -> float | None:
    """Clients put other things under this name too, so what is not Unix seconds is passed over."""
    time = raw.get("time")
    if isinstance(time, bool) or not isinstance(time, int | float):
        return None
    return float(time) if 0 <= time < LAST_SECOND else None


def _message(raw: Any, index: int) -> Message:
    try:
        message = message_from_openai(raw)
        if message.role not in _ROLES:
            raise InputError(f"the role {message.role!r:.40} is none of {', '.join(_ROLES)}")
        # Read as opaque parts, these would give a report that silently lacks every call.
        if any(block.type in ("tool_use", "tool_result") for block in message.content):
            raise InputError(
                "this is an Anthropic message; a transcript holds OpenAI chat messages"
            )
    except InputError as error:
        raise InputError(f"messages[{index}]: {error}") from None
    return message


def _cut(raw: Any, index: int, messages: int) -> _Cut:
    if not isinstance(raw, dict) or not isinstance(raw.get("summary"), str):
        raise InputError(f'compactions[{index}] must be an object with a "summary" text')
    at = raw.get("at")
    kept_from = raw.get("kept_from", at)
    if type(at) is not int or type(kept_from) is not int or not 0 < kept_from <= at <= messages:
        raise InputError(
            f"compactions[{index}] needs whole numbers with 0 < kept_from <= at <= {messages}, "
            f"not kept_from {kept_from!r:.40} and at {at!r:.40}"
        )
    return _Cut(at, kept_from, raw["summary"])
