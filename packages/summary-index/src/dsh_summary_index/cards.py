"""Writes the card: as many of the likeliest literals as fit, each exact."""

from collections.abc import Callable, Mapping

from dsh_summary_index.entries import Anchor, Entry
from dsh_summary_index.paths import folders, tails
from dsh_summary_index.ranking import values
from dsh_summary_index.settings import IndexSettings

MARKER = "[sumidx]"
_INTRO = f"{MARKER} Compacted names; sumidx_search has more."
_WARNING = (
    f"{MARKER} The summary is quarantined ({{reasons}}). "
    "Check facts with sumidx_search, or sumidx_read seq=N for a name marked #N."
)
_SHORTEST = 4


def write_card(
    entry: Entry,
    anchors: Mapping[str, Anchor],
    is_shown: Callable[[str], bool],
    settings: IndexSettings,
    now: int,
) -> str:
    """`anchors` are keyed by their short spelling, and `is_shown` tells what the model still sees.

    A pointer costs a quarter of a literal, and search gives one for any literal, so only a
    quarantined summary's salvage anchors carry theirs.
    """
    salvage = entry["status"] == "quarantined"
    reasons = ", ".join(entry["reasons"])
    intro = _WARNING.format(reasons=reasons) if salvage else _INTRO
    if len(intro) > settings.inject_max_chars:
        intro = _WARNING.format(reasons=entry["reasons"][0] + ", …")
    root = f"\nRoot {entry['root']}" if entry["root"] else ""
    if len(intro) + 2 * len(root) > settings.inject_max_chars:
        root = ""
    room = settings.inject_max_chars - len(intro) - len(root)

    def written(short: str) -> str:
        text = short if root else anchors[short]["literal"]
        text = f"`{text}`" if " " in text else text
        return f"{text} #{anchors[short]['sourceSeq']}" if salvage else text

    listed: dict[str, str] = {}
    covered: set[str] = set()
    worth = values(anchors, now)
    # Value for each character, which is the best order for filling a fixed size.
    for short in sorted(anchors, key=lambda s: -worth[s] / (len(s) + 1)):
        if room <= _SHORTEST or len(listed) >= settings.inject_max_anchors:
            break
        if len(short) < _SHORTEST or short in covered:
            continue
        # A path also gives its folders and every shorter spelling of itself.
        parts = {*tails(short), *folders(short)} if anchors[short]["kind"] == "path" else set()
        text = written(short)
        cost = len(text) + 1 - sum(len(listed[part]) + 1 for part in parts if part in listed)
        if cost <= room and not is_shown(short):
            for part in parts:
                listed.pop(part, None)
            listed[short] = text
            covered.update(parts)
            room -= cost
    paths = sorted(text for short, text in listed.items() if anchors[short]["kind"] == "path")
    others = [text for short, text in listed.items() if anchors[short]["kind"] != "path"]
    return "\n".join(filter(None, [intro + root * bool(paths), " ".join(paths), " ".join(others)]))
