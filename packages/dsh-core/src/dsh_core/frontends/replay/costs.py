"""A bill for the terminal, and for programs."""

from collections.abc import Iterator

from click import style

from dsh_core.api.bill import Bill, Spend
from dsh_core.api.words import Words
from dsh_core.frontends.replay.terminal import table, wrap
from dsh_core.model.jsonio import Json

_HEADINGS = (Words("without plugins", "无插件"), Words("with", "有插件"))
_TOKENS = {
    "input": Words("Uncached input tokens", "未缓存的输入 token"),
    "cache_write": Words("Cache writes", "缓存写入"),
    "cache_read": Words("Cache reads", "缓存读取"),
    "output": Words("Output tokens", "输出 token"),
}
_ADDED = Words("Input that plugins added", "插件新增的输入")
_REMOVED = Words("Input that plugins removed", "插件移除的输入")
_EXTRA = Words("Requests that plugins caused", "插件引起的请求")
_BREAKS = Words("Cache breaks that plugins caused", "插件引起的缓存失效")


def bill_lines(bill: Bill, language: str) -> Iterator[str]:
    sides = (bill.without_plugins, bill.with_plugins)
    rows = [["", *(heading.say(language) for heading in _HEADINGS)]]
    for field, label in _TOKENS.items():
        if any(getattr(side.tokens, field) for side in sides):
            figures = (side.format(getattr(side.tokens, field)) for side in sides)
            rows.append([label.say(language), *figures])
    for label, mark, count in (
        (_ADDED, "~", bill.added_tokens),
        (_REMOVED, "~", bill.removed_tokens),
        (_EXTRA, "", bill.extra_requests),
        (_BREAKS, "", bill.cache_breaks),
    ):
        if count:
            rows.append([label.say(language), "", f"{mark}{count:,}"])
    yield from (f"  {line}" for line in table(rows, numeric_from=1))
    yield from (f"  {line}" for line in wrap(bill.verdict(language), 2))
    for caveat in bill.caveats(language):
        yield from (style(f"  {line}", dim=True) for line in wrap(caveat, 2))


def bill_to_json(bill: Bill, language: str) -> Json:
    return {
        "share": bill.share,
        "withPlugins": _spend_to_json(bill.with_plugins),
        "withoutPlugins": _spend_to_json(bill.without_plugins),
        "addedTokens": bill.added_tokens,
        "removedTokens": bill.removed_tokens,
        "omittedTokens": bill.omitted_tokens,
        "extraRequests": bill.extra_requests,
        "cacheBreaks": bill.cache_breaks,
        "verdict": bill.verdict(language),
        "caveats": bill.caveats(language),
    }


def _spend_to_json(spend: Spend) -> Json:
    return {
        "input": spend.tokens.input,
        "cacheWrite": spend.tokens.cache_write,
        "cacheRead": spend.tokens.cache_read,
        "output": spend.tokens.output,
        "dollars": spend.dollars,
        "estimated": spend.estimated,
    }
