"""What a session cost, with the plugins and without."""

from msgspec import Struct

from dsh_core.api.words import Words
from dsh_core.model.model_info import TokenUsage

_NOTICEABLE = 0.005
_NO_REQUEST = Words("No request has been made yet.", "尚未发出任何请求。")
_SAVING = Words("The plugins save an estimated {share:.1%}", "插件估计节省 {share:.1%}")
_LOSS = Words("The plugins cost an estimated {share:.1%} more", "插件估计多花 {share:.1%}")
_LARGE_LOSS = Words(
    "The plugins more than double the cost so far", "到目前为止，插件使费用增加了一倍以上"
)
_EVEN = Words("The plugins make no difference to the cost", "插件对费用没有影响")
_IN_DOLLARS = Words(
    "{verdict}: {ours} with them, and {plain} without.",
    "{verdict}：使用时 {ours}，不用时 {plain}。",
)
_IN_TOKENS = Words(
    "{verdict}. Input tokens, cached ones included: {ours} with them, and {plain} without.",
    "{verdict}。输入 token（含缓存命中）：使用时 {ours} 个，不用时 {plain} 个。",
)
_LEFT_ALONE = Words(
    "Nothing could be shortened: on this route requests go out as the client made them.",
    "无法缩短任何内容：在此路由上，请求按客户端的原样发出。",
)
_NOTHING_REMOVED = Words(
    "Nothing has been shortened, and the plugins' tools and messages came to {added:,} tokens.",
    "尚未缩短任何内容，而插件的工具与消息共占 {added:,} 个 token。",
)
_OUTWEIGHED = Words(
    "Shortening took {removed:,} tokens off the requests, which has not paid for the rest. "
    "Tokens added: {added:,}. Cache breaks: {breaks}. Extra requests: {extra}.",
    "缩短使请求少了 {removed:,} 个 token，尚不足以抵消其余开销："
    "新增 {added:,} 个 token，缓存失效 {breaks} 次，额外请求 {extra} 次。",
)
_ESTIMATED = Words(
    "Figures marked ~ are estimates, wholly or in part.", "标有 ~ 的数字全部或部分为估算值。"
)
_NO_PRICES = Words(
    "A model's prices are not known, so a cache read counts as a tenth of an input token and an "
    "output token as four. The setting core.models takes prices.",
    "模型价格未知，因此缓存读取按输入的一成计，输出按四倍计。可在 core.models 中填写价格。",
)
_PROMPT_SIZED = Words(
    "Both sides include the system prompt and tools that the record omits, sized from its usage.",
    "双方都计入了记录中省略的系统提示词与工具，其大小由记录的用量推算。",
)
_PROMPT_MISSING = Words(
    "The record has no system prompt and no usage to size one from, so the true share is smaller.",
    "记录中既没有系统提示词，也没有可据以推算的用量，因此实际比例更小。",
)
_READ_BACKS_ASSUMED = Words(
    "Read-backs assumed, where the recorded model copied from shortened text: {count}.",
    "在被记录的模型照抄已缩短文本之处，假定回读 {count} 次。",
)


class Spend(Struct, frozen=True):
    """One side of a bill."""

    tokens: TokenUsage = TokenUsage()
    """Over all requests."""
    dollars: float | None = 0.0
    """At list prices, or None if a model's prices are not known."""
    weight: float = 0.0
    """The cost in uncached input tokens. Usual ratios stand in for prices that are not known."""
    estimated: bool = False
    """Some of the tokens were not reported by a provider."""

    def __add__(self, other: "Spend") -> "Spend":
        dollars = None
        if self.dollars is not None and other.dollars is not None:
            dollars = self.dollars + other.dollars
        weight = self.weight + other.weight
        return Spend(self.tokens + other.tokens, dollars, weight, self.estimated or other.estimated)

    def format(self, amount: float, *, money: bool = False) -> str:
        """One of its figures for people, with `~` before an estimate."""
        places = 2 if amount >= 1 else 6 if 0 < amount < 0.0001 else 4
        figure = f"${amount:,.{places}f}" if money else f"{amount:,.0f}"
        return f"~{figure}" if self.estimated else figure


class Bill(Struct, frozen=True):
    """What a session's requests cost, beside an estimate of the same work without plugins.

    Bills add up with `+`, and `Bill()` is the empty one.
    """

    with_plugins: Spend = Spend()
    """With their tools, messages and edits, and the requests that they caused."""
    without_plugins: Spend = Spend()
    """The same steps and compactions, with nothing added or shortened."""
    steps: int = 0
    """Requests for a reply. One that was tried again counts once."""
    extra_requests: int = 0
    """Requests that only the plugins caused, such as after a call of one of their tools."""
    assumed_read_backs: int = 0
    """Those of them that a replay only assumes."""
    cache_breaks: int = 0
    """Requests in which a plugin changed text that the prompt cache still held."""
    added_tokens: int = 0
    """The plugins' tool schemas, messages, calls and results, over all requests."""
    removed_tokens: int = 0
    """What the plugins shortened away, over all requests."""
    omitted_tokens: int = 0
    """The system prompt and tools that the record omits, over all requests of one side."""
    lacks_prompt: bool = False
    """The system prompt is neither recorded nor known from usage."""
    left_alone: bool = False
    """Plugins were not allowed to change the newest request."""

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(
            with_plugins=self.with_plugins + other.with_plugins,
            without_plugins=self.without_plugins + other.without_plugins,
            steps=self.steps + other.steps,
            extra_requests=self.extra_requests + other.extra_requests,
            assumed_read_backs=self.assumed_read_backs + other.assumed_read_backs,
            cache_breaks=self.cache_breaks + other.cache_breaks,
            added_tokens=self.added_tokens + other.added_tokens,
            removed_tokens=self.removed_tokens + other.removed_tokens,
            omitted_tokens=self.omitted_tokens + other.omitted_tokens,
            lacks_prompt=self.lacks_prompt or other.lacks_prompt,
            left_alone=other.left_alone if other.steps else self.left_alone,
        )

    @property
    def share(self) -> float:
        """The cost with the plugins as a share of that without. Above 1 they lose money."""
        ours = self.with_plugins
        plain = self.without_plugins
        if ours.dollars is not None and plain.dollars:
            return ours.dollars / plain.dollars
        return ours.weight / plain.weight if plain.weight else 1.0

    def verdict(self, language: str) -> str:
        """The saving or the loss in a sentence and, if nothing was saved, the reason."""
        if not self.steps:
            return _NO_REQUEST.say(language)
        change = round(self.share - 1, 3)
        words = _SAVING if change < 0 else _LOSS if change > 0 else _EVEN
        if change > 1 and not self.removed_tokens:  # A fixed cost may be thousands of percent.
            words = _LARGE_LOSS
        sides = {"ours": self.with_plugins, "plain": self.without_plugins}
        priced = self.with_plugins.dollars is not None
        figures = {
            name: side.format(side.dollars or 0, money=True)
            if priced
            else side.format(side.tokens.total_input)
            for name, side in sides.items()
        }
        sentence = (_IN_DOLLARS if priced else _IN_TOKENS).say(
            language, verdict=words.say(language, share=abs(change)), **figures
        )
        reason = self._reason(language) if change > -_NOTICEABLE else ""
        return f"{sentence} {reason}".rstrip()

    def caveats(self, language: str) -> list[str]:
        """What was estimated or assumed, a sentence each."""
        applies = {
            _ESTIMATED: self.with_plugins.estimated or self.without_plugins.estimated,
            _NO_PRICES: self.with_plugins.dollars is None,
            _PROMPT_SIZED: self.omitted_tokens,
            _PROMPT_MISSING: self.lacks_prompt,
            _READ_BACKS_ASSUMED: self.assumed_read_backs,
        }
        count = self.assumed_read_backs
        return [words.say(language, count=count) for words in applies if applies[words]]

    def _reason(self, language: str) -> str:
        words = _OUTWEIGHED if self.removed_tokens else _NOTHING_REMOVED
        return (_LEFT_ALONE if self.left_alone else words).say(
            language,
            removed=self.removed_tokens,
            added=self.added_tokens,
            breaks=self.cache_breaks,
            extra=self.extra_requests,
        )
