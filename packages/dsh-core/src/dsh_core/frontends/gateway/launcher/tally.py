"""The few lines at the end of a run."""

from collections import Counter
from collections.abc import Iterator

from dsh_core import Activity, Words
from dsh_core.engine import Host
from dsh_core.frontends.gateway.visit import Visit
from dsh_core.model.text import clip
from dsh_core.panel.digest import session_figures
from dsh_core.panel.figures import TROUBLE_KINDS, Figures, repair_count, total

_MOST_LINES = 4
_LINE_CHARS = 300
_NO_REQUEST = Words(
    "Warning: no model request came through the plugins. If {program} called a model, it used "
    "another address or protocol: give it the base URL of `dsh-plugins serve`.",
    "警告：没有模型请求经过插件。如果 {program} 调用了模型，它使用了别的地址或协议："
    "请把 `dsh-plugins serve` 的地址设为它的基础 URL。",
)
_REQUESTS = Words("Requests: {count:,}. {done}", "请求数：{count:,}。{done}")
_NOTHING = Words("Nothing needed repair.", "无需修复。")
_SAVED = Words(
    "Steps so far: {steps:,}. The plugins saved an estimated {share:.1%}{money}.",
    "目前的步骤：{steps:,}。插件估计节省 {share:.1%}{money}。",
)
_LOST = Words(
    "Steps so far: {steps:,}. The plugins cost an estimated {share:.1%} more{money}.",
    "目前的步骤：{steps:,}。插件估计多花 {share:.1%}{money}。",
)
_PANEL = Words("See it all with: dsh-plugins panel", "查看全部：dsh-plugins panel")


class Tally:
    def __init__(self) -> None:
        self._requests = 0
        self._told: list[Activity] = []
        self._sessions: set[str] = set()

    def add(self, visit: Visit) -> None:
        self._requests += 1
        self._told += [
            activity
            for activity in visit.activities
            if activity.kind in TROUBLE_KINDS
            or repair_count(activity)
            or activity.data.get("brief")
        ]
        if visit.session_id and visit.purpose == "step":
            self._sessions.add(visit.session_id)

    def lines(self, host: Host, program: str) -> Iterator[str]:
        language = host.resolve().language
        if not self._requests:
            yield _NO_REQUEST.say(language, program=program)
            return
        done = Counter(a.say(language) for a in self._told if a.kind not in TROUBLE_KINDS)
        listed = "; ".join(_counted(done)) or _NOTHING.say(language)
        yield _REQUESTS.say(language, count=self._requests, done=listed)
        figures = total(session_figures(host, session) for session in self._sessions)
        if figures.steps:
            yield _saving(figures, language)
        trouble = (a for a in self._told if a.kind in TROUBLE_KINDS)
        yield from _counted(Counter(f"{a.plugin}: {a.say(language)}" for a in trouble))
        yield _PANEL.say(language)


def _saving(figures: Figures, language: str) -> str:
    """The panel's figures for the sessions of this run, with what a resumed one had before."""
    change = figures.share - 1
    dollars = abs(figures.saved_dollars or 0)
    money = "" if figures.unpriced_steps else f" (${dollars:,.{2 if dollars >= 1 else 4}f})"
    words = _LOST if change > 0 else _SAVED
    return words.say(language, steps=figures.steps, share=abs(change), money=money)


def _counted(counts: Counter[str]) -> Iterator[str]:
    for text, count in counts.most_common(_MOST_LINES):
        # It may quote a model, and must not steer the terminal.
        line = "".join(char if char.isprintable() else " " for char in clip(text, _LINE_CHARS))
        yield line if count == 1 else f"{line} ×{count}"
    if len(counts) > _MOST_LINES:
        yield f"+{len(counts) - _MOST_LINES}"
