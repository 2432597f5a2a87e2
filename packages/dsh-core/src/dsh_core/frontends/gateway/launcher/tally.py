"""The few lines at the end of a run."""

from collections import Counter
from collections.abc import Iterator

from dsh_core import Activity, Bill, Words
from dsh_core.engine import Host
from dsh_core.frontends.gateway.visit import Visit
from dsh_core.model.text import clip

_MOST_LINES = 4
_LINE_CHARS = 300
_TROUBLE = ("warning", "fault", "failure")
_NO_REQUEST = Words(
    "Warning: no model request came through the plugins. If {program} called a model, it used "
    "another address or protocol: give it the base URL of `dsh-plugins serve`.",
    "警告：没有模型请求经过插件。如果 {program} 调用了模型，它使用了别的地址或协议："
    "请把 `dsh-plugins serve` 的地址设为它的基础 URL。",
)
_REQUESTS = Words("Requests: {count:,}. {done}", "请求数：{count:,}。{done}")
_NOTHING = Words("Nothing needed repair.", "无需修复。")
_SO_FAR = Words("The conversation so far: {verdict}", "到目前为止的对话：{verdict}")
_PANEL = Words("See it all with: dsh-plugins panel", "查看全部：dsh-plugins panel")


class Tally:
    def __init__(self) -> None:
        self._requests = 0
        self._told: list[Activity] = []
        self._sessions: dict[str, str] = {}
        """The newest session of each conversation. A fork's bill includes its origin's."""

    def add(self, visit: Visit) -> None:
        self._requests += 1
        self._told += [
            activity
            for activity in visit.activities
            if activity.kind in ("repair", *_TROUBLE) or activity.data.get("brief")
        ]
        if visit.session_id and visit.purpose == "step":
            self._sessions[visit.run.session.info.family or visit.session_id] = visit.session_id

    def lines(self, host: Host, program: str) -> Iterator[str]:
        language = host.resolve().language
        if not self._requests:
            yield _NO_REQUEST.say(language, program=program)
            return
        done = Counter(a.say(language) for a in self._told if a.kind not in _TROUBLE)
        listed = "; ".join(_counted(done)) or _NOTHING.say(language)
        yield _REQUESTS.say(language, count=self._requests, done=listed)
        bill = self._bill(host)
        if bill.steps:
            yield _SO_FAR.say(language, verdict=bill.verdict(language))
        trouble = (a for a in self._told if a.kind in _TROUBLE)
        yield from _counted(Counter(f"{a.plugin}: {a.say(language)}" for a in trouble))
        yield _PANEL.say(language)

    def _bill(self, host: Host) -> Bill:
        sessions = filter(None, map(host.find_session, self._sessions.values()))
        return sum((bill for session in sessions for bill in session.bills().values()), Bill())


def _counted(counts: Counter[str]) -> Iterator[str]:
    for text, count in counts.most_common(_MOST_LINES):
        # It may quote a model, and must not steer the terminal.
        line = "".join(char if char.isprintable() else " " for char in clip(text, _LINE_CHARS))
        yield line if count == 1 else f"{line} ×{count}"
    if len(counts) > _MOST_LINES:
        yield f"+{len(counts) - _MOST_LINES}"
