"""Scores each compaction by hindsight, with no model: of what was needed later, what was at hand?

A literal was needed if it had left the context, no kept message showed it, and the agent then wrote
it into a tool call before a tool result or the user showed it again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dsh_core import Compaction, Finding, History, Words
from dsh_summary_index.entries import Entry, IndexContext, stored_entries
from dsh_summary_index.literals import contains, kind_of
from dsh_summary_index.paths import Spellings
from dsh_summary_index.scanner import Scanner

_NAMED = 8
_TITLE = Words("Compaction {number}", "第 {number} 次压缩")
_UNUSED = Words("The agent used no dropped literal afterwards.", "此后没有用到被移出的字面量。")
_TEXT = Words(
    "Dropped literals that the agent used later: {needed}. The summary kept {kept}, the card added "
    "{added}, and both missed {missed}.",
    "此后用到的已移出字面量共 {needed} 个：摘要保留 {kept} 个，"
    "卡片补上 {added} 个，两者都遗漏 {missed} 个。",
)
_ADDED = Words(" Added: {names}.", "补上：{names}。")
_MISSED = Words(" Missed: {names}.", "遗漏：{names}。")


@dataclass
class _Aftermath:
    """From one compaction to the next."""

    number: int
    compaction: Compaction
    entry: Entry
    spellings: Spellings
    shown: set[str]
    needed: dict[str, None] = field(default_factory=dict)


def review(ctx: IndexContext) -> Iterator[Finding]:
    entries = {entry["summarySeq"]: entry for entry in stored_entries(ctx)}
    if not entries:
        return
    scanner, past = Scanner.of(ctx), History(ctx.session.header)
    dropped: set[str] = set()
    after: _Aftermath | None = None
    for event in ctx.session.events:
        if compaction := past.apply(event):
            if after:
                yield _finding(after, ctx.language)
            entry, after = entries.get(compaction.event.seq), None
            if entry is None:
                continue
            spellings = Spellings(entry["root"], inferred=not past.header.cwd)
            gone = _literals(scanner, ctx.session, [e.seq for e in compaction.shadowed])
            dropped |= spellings.shown(gone)
            kept = _literals(scanner, ctx.session, [s for s in past.surface if s != event.seq])
            number = len(past.compactions)
            after = _Aftermath(number, compaction, entry, spellings, spellings.shown(kept))
        elif after and (message := event.message) and not message.plugin and not event.replaces:
            scan = scanner.scan(event)
            if message.role != "assistant":
                after.shown |= after.spellings.shown(scan.text)
            for short in sorted(map(after.spellings.__getitem__, scan.calls)):
                if short in dropped and short not in after.shown and _counts(short, scanner):
                    after.needed[short] = None
    if after:
        yield _finding(after, ctx.language)


def _literals(scanner: Scanner, history: History, seqs: list[int]) -> set[str]:
    found: set[str] = set()
    for event in map(history.event, seqs):
        if event and event.message and not event.message.plugin:
            scan = scanner.scan(event)
            found.update(scan.text, scan.calls)
    return found


def _counts(literal: str, scanner: Scanner) -> bool:
    """A model knows `--verbose` without any history."""
    return len(literal) > 3 and kind_of(literal) != "option" and not scanner.is_secret(literal)


def _finding(after: _Aftermath, language: str) -> Finding:
    groups: dict[str, list[str]] = {"kept": [], "added": [], "missed": []}
    for literal in after.needed:
        if contains(after.compaction.summary, literal):
            groups["kept"].append(literal)
        else:
            groups["added" if contains(after.entry["card"], literal) else "missed"].append(literal)
    counts = {name: len(literals) for name, literals in groups.items()}
    text = (_TEXT if after.needed else _UNUSED).say(language, needed=len(after.needed), **counts)
    for words, literals in ((_ADDED, groups["added"]), (_MISSED, groups["missed"])):
        if literals:
            names = ", ".join(literals[:_NAMED]) + ", …" * (len(literals) > _NAMED)
            text += words.say(language, names=names)
    title = _TITLE.say(language, number=after.number)
    return Finding(title, text, {"entry": after.entry["id"], **groups})
