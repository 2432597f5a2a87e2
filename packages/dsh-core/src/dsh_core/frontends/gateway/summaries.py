"""Recognises a request for a summary, and that summary when it comes back in a history."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from dsh_core.engine import Entry, digest
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.frontends.gateway.session_index import Quotation
from dsh_core.model.messages import PROMPT_ROLES, Message, Opaque

DSH_COMPACTION_HEADER = "x-deepseek-harness-compact"
_MENTIONS_SUMMARY = re.compile(
    r"""summar | \bsum\W(?:\w+\W)?up\b | compact | condens | checkpoint | hand-?off | recap
    | zusammenfass | r[ée]sum[éeio] | riassu | резюм | сводк
    | 摘要 | 总结 | 總結 | 压缩 | 要約 | 요약""",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_FOR_SUMMARY = re.compile(
    r"""(?: \b(?:summari[sz]e|summari[sz]ation|condense|compact)\b
          | \b(?:write|create|produce|generate|provide)\b .{0,60} summary )
        .{0,80} \b(?:conversation|transcript|chat\ history|session\ so\ far)\b
      | context\ (?:summari[sz]ation|checkpoint)
      | (?:总结|摘要|压缩) .{0,12} (?:对话|会话|上下文)
      | (?:对话|会话) .{0,12} (?:总结|生成摘要)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_AGENTS_OWN = re.compile(r"context (?:summari[sz]ation|checkpoint)", re.IGNORECASE)
_EDGE_CHARS = 2000
"""A request is looked for this far from either end of a message."""
_FEWEST_SUMMARY_CHARS = 32
_START_CHARS = 16
_SEARCHED_ENTRIES = 64
_PROBE = re.compile(r"[^\n\r\t\"\\<>&]{12,60}")
"""A piece of a message that looks the same however a client escapes it."""
_FEWEST_QUOTED = 3
_THOUGHT = re.compile(r"\A\s*<(analysis|think|thinking|scratchpad)>.*?</\1>", re.DOTALL)


def asks_for_summary(request: ClientRequest) -> bool:
    """A wrong yes costs one step its repairs and injections, and nothing else."""
    if request.asks_for_compaction or DSH_COMPACTION_HEADER in request.headers:
        return True
    if not request.tools and any(entry.role == "tool" for entry in request.entries):
        return True  # Clients take the tools away for it, in any language.
    has_replies = any(entry.role == "assistant" for entry in request.entries)
    return has_replies and bool(_ASKS_FOR_SUMMARY.search(_closing_words(request.entries)))


def may_hold_pasted_history(request: ClientRequest) -> bool:
    return not request.tools and all(entry.role != "assistant" for entry in request.entries)


def mentions_summary(request: ClientRequest) -> bool:
    """Enough to note the reply as a possible summary, which must still come back word for word."""
    return bool(_MENTIONS_SUMMARY.search(_closing_words(request.entries)))


def says_it_is_pasted(request: ClientRequest) -> bool:
    words = "\n".join(_edges(entry.message.text) for entry in request.entries)
    return bool(_ASKS_FOR_SUMMARY.search(words))


def is_an_agents_compaction(request: ClientRequest) -> bool:
    """In the words of opencode, pi or Codex, which cannot go on once it is refused."""
    ends = [*request.entries[: request.prompt_length], request.entries[-1]]
    return any(_AGENTS_OWN.search(entry.message.text[:_EDGE_CHARS]) for entry in ends)


def quotation_of(reply: Message) -> Quotation | None:
    """Of the part that a client keeps: what is inside `<summary>` tags, and not the thought."""
    text = _THOUGHT.sub("", _text_of(reply))
    _, opener, inside = text.partition("<summary>")
    kept = _squeezed(inside.partition("</summary>")[0] if opener else text)
    if len(kept) < _FEWEST_SUMMARY_CHARS:
        return None
    return Quotation(kept[:_START_CHARS], len(kept), _digest(kept))


def searchable_texts(entries: Sequence[Entry]) -> list[str]:
    """The first messages of a history, where a summary would stand, without white space."""
    first = islice(entries, _SEARCHED_ENTRIES)
    return ["" if entry.role == "tool" else _squeezed(_text_of(entry.message)) for entry in first]


def find_quotation(texts: Sequence[str], quotation: Quotation) -> int | None:
    """The position of the text that holds it."""
    for position, text in enumerate(texts):
        at = text.find(quotation.start)
        for _ in range(_SEARCHED_ENTRIES):
            if at < 0:
                break
            if _digest(text[at : at + quotation.length]) == quotation.digest:
                return position
            at = text.find(quotation.start, at + 1)
    return None


def messages_quoted(paste: str, messages: Sequence[Message]) -> int:
    """How many of a session's messages `paste` quotes in order, or 0 if that is no long run.

    What follows the run may be left out, as clients keep their recent messages, but most of the
    run itself must be there.
    """
    probes = [_PROBE.search(m.text, 0, _EDGE_CHARS) for m in messages if _is_pasted(m)]
    quoted = 0
    run_length = 0
    place = 0
    for number, probe in enumerate(filter(None, probes), 1):
        found = paste.find(probe[0].strip(), place)
        if found >= 0:
            quoted += 1
            run_length = number
            place = found + 1
        elif number - quoted > max(quoted, _FEWEST_QUOTED * 4):
            break
    return quoted if quoted >= _FEWEST_QUOTED and 2 * quoted > run_length else 0


def _is_pasted(message: Message) -> bool:
    return message.role not in PROMPT_ROLES and not message.plugin


def _closing_words(entries: Sequence[Entry]) -> str:
    closing = takewhile(lambda entry: entry.role not in ("assistant", "tool"), reversed(entries))
    return "\n".join(_edges(entry.message.text) for entry in closing if entry.role == "user")


def _edges(text: str) -> str:
    is_short = len(text) <= 2 * _EDGE_CHARS
    return text if is_short else f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"


def _text_of(message: Message) -> str:
    """Claude's own compaction puts its summary in a block of that type."""
    blocks = (b for b in message.content if isinstance(b, Opaque) and b.type == "compaction")
    return (
        "".join(str((block.extra or {}).get("content") or "") for block in blocks) or message.text
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _digest(text: str) -> str:
    return digest(text.encode("utf-8", "surrogatepass"))
