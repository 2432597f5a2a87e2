"""An outcome for people."""

from collections import Counter
from collections.abc import Iterator

from click import style

from dsh_core.api.words import Words
from dsh_core.engine import Host
from dsh_core.frontends.replay.costs import bill_lines
from dsh_core.frontends.replay.run import Outcome
from dsh_core.frontends.replay.suggestions import Suggestions
from dsh_core.frontends.replay.terminal import harmless, one_line, wrap
from dsh_core.frontends.replay.timeline import Timeline

_TITLE = Words("Replay of {source}", "回放：{source}")
_COUNTS = Words(
    "Turns: {turns}   Steps: {steps}   Tool calls: {tool_calls}   Compactions: {compactions}",
    "轮次：{turns}   步骤：{steps}   工具调用：{tool_calls}   压缩：{compactions}",
)
_ROUTES = Words("Model: {names}", "模型：{names}")
_PLUGINS = Words("Plugins: {names}", "插件：{names}")
NO_PLUGINS = Words(
    "No plugin is active, so nothing can change. See `dsh-plugins list`.",
    "没有启用任何插件，因此不会有任何改动。请运行 `dsh-plugins list`。",
)
_NOTHING = Words("The plugins would have changed nothing.", "插件不会做任何改动。")
_BILL = Words("The bill", "账单")
_FINDINGS = Words("Findings", "结论")
_SAVED = Words(
    "Saved as {id}. See it with `dsh-plugins tool` or `dsh-plugins panel`.",
    "已保存为 {id}。可用 `dsh-plugins tool` 或 `dsh-plugins panel` 查看。",
)
_NAMED_KINDS = 5
_UNKNOWN_ROWS = Words(
    "Rows that this release does not know were skipped: {count:,} ({kinds}).",
    "已跳过本版本无法识别的行：{count:,} 行（{kinds}）。",
)
_NOT_SAVED = Words(
    "No session or archive was stored; --save keeps them.",
    "未保存会话或归档；加上 --save 可以保存。",
)


def notes_on(outcome: Outcome) -> list[str]:
    """What was wrong with the recording."""
    if not outcome.unknown_rows:
        return outcome.notes
    language = outcome.session.settings.language
    return [unknown_rows_note(outcome.unknown_rows, language), *outcome.notes]


def unknown_rows_note(rows: Counter[str], language: str) -> str:
    kinds = ", ".join(kind for kind, _ in rows.most_common(_NAMED_KINDS))
    return _UNKNOWN_ROWS.say(language, count=rows.total(), kinds=one_line(kinds))


def report_lines(host: Host, outcome: Outcome, source: str, whole: bool) -> Iterator[str]:
    session, language = outcome.session, outcome.session.settings.language
    active = [p.name for p in host.plugins if session.settings.values[p.name].enabled]
    bills = outcome.bills
    yield style(_TITLE.say(language, source=one_line(source)), bold=True)
    yield _COUNTS.say(language, **vars(outcome.counts))
    if bills:
        yield _ROUTES.say(language, names=one_line(", ".join(bills)))
    yield (_PLUGINS if active else NO_PLUGINS).say(language, names=", ".join(active))
    yield from (style(note, fg="yellow") for note in notes_on(outcome))
    if effects := outcome.effects:
        yield from Timeline(session.history, language, whole).lines(effects)
    elif active:
        yield from ("", _NOTHING.say(language))
    if bills and active:
        yield from ("", style(_BILL.say(language), bold=True))
        yield from bill_lines(outcome.bill, language)
    if outcome.findings:
        yield from ("", style(_FINDINGS.say(language), bold=True))
    suggestions = Suggestions()
    for plugin, finding in outcome.findings:
        yield f"  {style(plugin, fg='cyan')}: {one_line(str(finding.title))}"
        yield from (f"    {line}" for line in wrap(str(finding.text), 4))
        for suggestion in suggestions.add(session, plugin, finding):
            yield f"    {harmless(suggestion.command())}"
    saved = session.is_stored
    yield from ("", (_SAVED if saved else _NOT_SAVED).say(language, id=session.id))
