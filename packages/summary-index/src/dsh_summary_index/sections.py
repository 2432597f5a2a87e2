"""Reads a summary, in whichever format its compactor uses, as five sections."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Beside the five names: the headings of DSH, Claude Code and pi.
_HEADINGS = {
    "goal": "goal|intent|goal and intent|objective|task|primary request and intent|user request"
    "|all user messages|constraints and preferences|user preferences"
    "|目标|意图|目标与意图|目标和意图|任务目标|主要请求与意图|用户需求",
    "decisions": "decisions|key decisions|key decisions made|decisions made|decision log"
    "|key technical concepts|problem solving|决策|关键决策|决策记录|关键决定|关键技术概念",
    "state": "state|current state|status|current status|phase|current phase|current work"
    "|current task|progress|completed work|completed work packages"
    "|状态|当前状态|阶段|当前阶段|当前工作|进展|进度|当前进展",
    "next": "next|next steps|next actions|follow ups|followups|optional next step|pending jobs"
    "|pending tasks|remaining work|todo"
    "|下一步|下一步行动|下一步计划|后续步骤|后续行动|待办|待办事项",
    "anchors": "anchors|identifiers|exact values|files and code|files and code sections|key files"
    "|files|files created modified|files modified|errors and fixes|critical context|commands"
    "|锚点|关键锚点|标识符|精确值|文件与代码|错误与修复|关键上下文",
}
SECTIONS = tuple(_HEADINGS)
_BY_TITLE = {
    title.removesuffix("s"): name for name, text in _HEADINGS.items() for title in text.split("|")
}
_HEADING = re.compile(
    r" {0,3}(?P<hashes>#{1,6} *+)?(?P<bold>\*\*|__)?"
    r"(?P<number>(?:\d{1,2}|[一二三四五六七八九十])[.)、．] *+)?(?P<inner>\*\*|__)?"
    r"(?P<title>[^:：*_]{1,80}+)(?:\*\*|__)?[:：]?(?:\*\*|__)?(?P<rest>.*)"
)
_ASIDE = re.compile(r"[(（][^()（）]*[)）]")
_WORDS = re.compile(r"[a-z]+|[^\W\da-z]+")


class _Heading(NamedTuple):
    style: str
    section: str | None
    rest: str


def parse_sections(summary: str) -> dict[str, str]:
    """The sections that have text. A summary with no known heading is all `state`."""
    lines = summary.splitlines()
    headings = _in_main_style(dict(_headings(lines)))
    if not any(heading.section for heading in headings.values()):
        return {"state": summary.strip()} if summary.strip() else {}
    bodies: dict[str | None, list[str]] = {}
    current, style = None, ""
    for number, line in enumerate(lines):
        heading = headings.get(number)
        if heading and heading.section:
            current, style, line = heading.section, heading.style, heading.rest
        elif heading and heading.style == style:
            current = None
        bodies.setdefault(current, []).append(line)
    texts = {name: "\n".join(bodies.get(name, ())).strip() for name in SECTIONS}
    return {name: text for name, text in texts.items() if text}


def _headings(lines: list[str]) -> Iterator[tuple[int, _Heading]]:
    # Some models wrap the whole summary in a fence, which then quotes nothing.
    fences = [n for n, line in enumerate(lines) if line.lstrip().startswith(("```", "~~~"))]
    quoting = set(fences[1:-1] if fences[:1] == [0] else fences)
    fenced = False
    for number, line in enumerate(lines):
        fenced ^= number in quoting
        if fenced or line.startswith(("- ", "+ ")) or not (match := _HEADING.match(line)):
            continue
        section = _section(match["title"])
        style = (match["hashes"] or "").strip() or ("number" if match["number"] else "")
        style = style or ("bold" if match["bold"] else "bare")
        if section or match["hashes"]:
            yield number, _Heading(style, section, match["rest"].strip())


def _section(title: str) -> str | None:
    """Also for a title in both languages, or with two names: `Goal / Intent`, `锚点 (Anchors)`."""
    words = _WORDS.findall(_ASIDE.sub(" ", title.lower()).replace("&", " and "))
    english = " ".join(word for word in words if word.isascii())
    chinese = "".join(word for word in words if not word.isascii())
    if section := _BY_TITLE.get(english.removesuffix("s")) or _BY_TITLE.get(chinese):
        return section if not (english and chinese) or chinese in _BY_TITLE else None
    return _section(title.partition("/")[0]) if "/" in title else None


def _in_main_style(headings: dict[int, _Heading]) -> dict[int, _Heading]:
    """Where one style names every section, a line such as `Status: failed` is only text."""
    named = {heading.section for heading in headings.values()} - {None}
    for style in ("#", "number", "bold"):
        styled = {n: h for n, h in headings.items() if h.style.startswith(style)}
        found = {heading.section for heading in styled.values()}
        if named <= found or (style == "#" and len(found - {None}) >= 4 and "anchors" in found):
            return styled
    return headings
