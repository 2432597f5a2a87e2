"""A scan's totals in words, which the terminal and the page each lay out."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dsh_core.api.words import Words
from dsh_core.frontends.replay.report import NO_PLUGINS, unknown_rows_note
from dsh_core.frontends.replay.scan.summary import FAILURE_KINDS, TROUBLE_KINDS
from dsh_core.frontends.replay.scan.totals import Group, Tally, Totals

TITLE = Words("What the plugins would have done", "插件本可以做什么")
NEXT = Words("Next", "下一步")
WORTH_TRYING = Words("Settings worth trying", "值得一试的设置")
_SCOPE = Words(
    "Sessions: {sessions:,}   Subagents: {subagents:,}   From {first} to {last}",
    "会话：{sessions:,}   子代理：{subagents:,}   {first} 至 {last}",
)
_SAVED_IN_ALL = Words(
    "In all they would have saved an estimated {share:.1%}. Failures caught: {failed:,}.",
    "合计估计可节省 {share:.1%}。可拦截的故障：{failed:,}。",
)
_LOST_IN_ALL = Words(
    "In all they would have cost an estimated {share:.1%} more. Failures caught: {failed:,}.",
    "合计估计会多花 {share:.1%}。可拦截的故障：{failed:,}。",
)
_HEADINGS = (
    *(Words("Agent", "代理"), Words("Model", "模型"), Words("Sessions", "会话")),
    *(Words("Spent", "花费"), Words("Saving", "节省"), Words("Compactions", "压缩")),
    Words("Failures", "故障"),
)
_TRANSCRIPTS = Words("Transcripts", "对话记录")
_SUBAGENTS = Words("{agent} subagents", "{agent} 子代理")
_TOKENS = Words("{count} tokens", "{count} token")
_USAGE = Words(
    "Steps: {steps:,}. Tokens as logged: {input:,} uncached input, {write:,} cache writes, "
    "{read:,} cache reads, {output:,} output.",
    "步骤：{steps:,}。日志记录的 token：未缓存输入 {input:,}，缓存写入 {write:,}，"
    "缓存读取 {read:,}，输出 {output:,}。",
)
_NO_USAGE = Words("Steps: {steps:,}. The logs hold no usage.", "步骤：{steps:,}。日志未记录用量。")
_HAD_PLUGINS = Words(
    "Sessions that had the plugins already: {count:,}. Their logs hold the replies as repaired, "
    "so only the panel shows what was caught.",
    "已在使用插件的会话：{count:,}。其日志记录的是修复后的回复，拦截的故障请在面板中查看。",
)
_NO_FAILURE = Words("They would have caught no failure.", "没有发现插件可以拦截的故障。")
_NO_HELP = Words(
    "The plugins would not have helped here: no saving, and no failure to catch.",
    "插件在这里帮不上忙：没有节省，也没有可拦截的故障。",
)
_ONLY_RECALL = Words(
    "No saving here, and no failure to catch. The plugins could only make compactions rarer and "
    "keep what those drop findable, which a scan does not measure.",
    "这里没有节省，也没有可拦截的故障。插件只可能减少压缩并让被丢弃的内容可以找回，而扫描不衡量这些。",
)
_KINDS = {
    "repair": Words("Broken replies", "损坏的回复"),
    "history": Words("Broken histories", "损坏的历史"),
    "loop": Words("Loops of the same calls", "重复调用的循环"),
    "repetition": Words("Replies that repeat themselves", "自我重复的回复"),
    "nudge": Words("Stops after announcing a step", "宣布下一步后却停下"),
    "empty": Words("Empty replies", "空回复"),
    "rescue": Words("Turns that ended in reasoning only", "只有推理就结束的轮次"),
    "fault": Words("Faults in {plugin}", "{plugin} 自身出错"),
    "warning": Words("Warnings from {plugin}", "{plugin} 的警告"),
}
_COUNTED = Words("{what}: {count:,}", "{what}：{count:,}")
_EXAMPLE = Words(
    "For example, turn {turn}, step {step}: {text}", "例如第 {turn} 轮第 {step} 步：{text}"
)
_ALSO = Words("Also reported: {counts}.", "其他报告：{counts}。")
_NOTHING_NEXT = Words(
    "On these sessions the plugins are not worth adding.", "就这些会话而言，不值得加入插件。"
)
_LIST_PRICES = Words(
    "Money is at today's list prices, whatever plan you are on. Steps that were rewound are left "
    "out, and so are the steps and compactions that the plugins might have spared.",
    "金额按当前公开价格计算，与你的套餐无关。不含已回退的步骤，也不计插件可能省去的步骤与压缩。",
)
_FORKS = Words(
    "Logs that begin with another log's replies, which are counted once: {count:,}.",
    "以其他日志的回复开头的日志（这些回复只计一次）：{count:,}。",
)
_TORN = Words(
    "Logs with an unfinished last line, which was left out: {count:,}.",
    "最后一行不完整的日志（该行已略去）：{count:,}。",
)
_SKIPPED = Words("Files that could not be read: {count:,}.", "无法读取的文件：{count:,}。")


class Case(NamedTuple):
    """One kind of failure, with its example."""

    title: str
    example: str
    excerpt: str
    command: str


class Section(NamedTuple):
    title: str
    paragraphs: list[str]
    cases: list[Case]
    aside: str


@dataclass
class Wording:
    totals: Totals
    language: str
    has_plugins: bool

    def scope(self) -> str:
        totals = self.totals
        return _SCOPE.say(
            self.language,
            sessions=totals.sessions,
            subagents=totals.subagents,
            first=date.fromtimestamp(totals.started),
            last=date.fromtimestamp(totals.ended),
        )

    def verdict(self) -> str:
        """On all the groups together."""
        failed = sum(group.failed_steps for group in self.totals.groups)
        bill = self.totals.bill
        words = _SAVED_IN_ALL if bill.share < 1 else _LOST_IN_ALL
        return words.say(self.language, share=abs(1 - bill.share), failed=failed)

    def table(self) -> list[list[str]]:
        """The headings, and a row for each group. Figures begin in the third column."""
        headings = [heading.say(self.language) for heading in _HEADINGS]
        return [headings, *map(self._row, self.totals.groups)]

    def sections(self) -> list[Section]:
        return list(map(self._section, self.totals.groups))

    def commands(self) -> list[str]:
        commands = (group.next_command for group in self.totals.groups)
        return list(dict.fromkeys(filter(None, commands)))

    def why_no_command(self) -> str:
        return (_NOTHING_NEXT if self.has_plugins else NO_PLUGINS).say(self.language)

    def suggestions(self) -> dict[str, str]:
        """For each command, its reason."""
        groups = self.totals.groups
        return {s.command(): reason for g in groups for s, reason in g.suggestions.items()}

    def notes(self) -> Iterator[str]:
        totals = self.totals
        yield _LIST_PRICES.say(self.language)
        yield from totals.bill.caveats(self.language)
        counts = {_FORKS: totals.forks, _TORN: totals.torn, _SKIPPED: len(totals.skipped)}
        yield from (words.say(self.language, count=n) for words, n in counts.items() if n)
        if totals.unknown_rows:
            yield unknown_rows_note(totals.unknown_rows, self.language)

    def _agent(self, group: Group) -> str:
        agent = group.agent or _TRANSCRIPTS.say(self.language)
        return _SUBAGENTS.say(self.language, agent=agent) if group.of_subagents else agent

    def _row(self, group: Group) -> list[str]:
        spent = group.spent
        if spent.dollars is None:
            tokens = spent.tokens.total_input + spent.tokens.output
            amount = _TOKENS.say(self.language, count="~" * spent.estimated + _rounded(tokens))
        else:
            amount = spent.format(spent.dollars, money=True)
        return [
            self._agent(group),
            group.route.partition("/")[2],
            f"{group.sessions:,}",
            amount,
            f"{1 - group.bill.share:z.1%}",
            f"{group.compactions:,}",
            f"{group.failed_steps:,}",
        ]

    def _section(self, group: Group) -> Section:
        language = self.language
        usage = group.usage
        logged = (_USAGE if usage.total_input else _NO_USAGE).say(
            language,
            steps=group.bill.steps,
            input=usage.input,
            write=usage.cache_write,
            read=usage.cache_read,
            output=usage.output,
        )
        paragraphs = [logged, group.bill.verdict(language)]
        if group.with_plugins:
            paragraphs.append(_HAD_PLUGINS.say(language, count=group.with_plugins))
        elif not group.is_helped:
            paragraphs.append((_ONLY_RECALL if group.compactions else _NO_HELP).say(language))
        elif not group.failures:
            paragraphs.append(_NO_FAILURE.say(language))
        tallies = group.tallies.values()
        trouble = [tally for tally in tallies if tally.kind in TROUBLE_KINDS]
        others = [t for t in tallies if t.kind not in (*FAILURE_KINDS, *TROUBLE_KINDS)]
        counts = ", ".join(f"{tally.plugin} {tally.kind} ×{tally.count:,}" for tally in others)
        return Section(
            f"{self._agent(group)} · {group.route}",
            paragraphs,
            [self._case(tally) for tally in (*group.failures, *trouble)],
            _ALSO.say(language, counts=counts) if others else "",
        )

    def _case(self, tally: Tally) -> Case:
        language = self.language
        example = tally.example
        assert example is not None
        what = _KINDS[tally.kind].say(language, plugin=tally.plugin)
        return Case(
            _COUNTED.say(language, what=what, count=tally.count),
            _EXAMPLE.say(language, turn=example.turn, step=example.step, text=example.text),
            example.excerpt,
            tally.command,
        )


def _rounded(tokens: int) -> str:
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1e6 else f"{tokens:,}"
