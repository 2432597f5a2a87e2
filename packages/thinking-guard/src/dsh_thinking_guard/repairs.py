"""The kinds of repair, and the words that report them."""

from typing import Literal, TypeAlias

from dsh_core import Phrase, Words

Repair: TypeAlias = Literal[
    "call",
    "echo",
    "invented",
    "thought",
    "unclosed",
    "seam",
    "answer",
    "repeat",
    "wrap",
    "openers",
    "json",
    "glued",
    "type",
    "markup",
    "name",
    "id",
    "nameless",
    "finish",
    "retry",
]

NAMES: dict[str, Words] = {
    "call": Words("calls restored", "还原了工具调用"),
    "echo": Words("text copy of a call dropped", "删除了工具调用的文本副本"),
    "invented": Words("invented result of a call dropped", "删除了模型编造的调用结果"),
    "thought": Words("tagged thought moved to reasoning", "带标签的思考已归入思考块"),
    "unclosed": Words("unclosed thought given as the answer", "未闭合的思考已作为答复给出"),
    "seam": Words("split thought rejoined", "接回了断开的思考"),
    "answer": Words("answer freed from reasoning", "从思考中取出了答复"),
    "repeat": Words("repeated thought dropped", "删除了重复的思考"),
    "wrap": Words("untagged thought folded", "折叠了没有标签的思考"),
    "openers": Words("reasoning tidied", "整理了思考的措辞"),
    "json": Words("JSON of a call mended", "修正了工具调用的 JSON"),
    "glued": Words("glued arguments of a call separated", "拆开了粘连的调用参数"),
    "type": Words("argument given its declared type", "把参数改为声明的类型"),
    "markup": Words("markup taken out of an argument", "清除了参数中残留的标记"),
    "name": Words("tool name corrected", "更正了工具名称"),
    "id": Words("missing or repeated call id replaced", "替换了缺失或重复的调用 ID"),
    "nameless": Words("call with no name dropped", "丢弃了没有名称的调用"),
    "finish": Words("finish reason corrected", "更正了结束原因"),
    "retry": Words("model asked again after a broken call", "工具调用损坏，已重新请求模型"),
}
_CALLS = Words("{n} call{s} restored", "还原了 {n} 个工具调用")
_NOT_APPLIED = Words("report only: {repair}", "仅报告：{repair}")


def total_of_calls(applied: bool) -> Words:
    """For a line that adds up the restored calls of a turn."""
    total = Words("{count} calls restored", "还原了 {count} 个工具调用")
    if applied:
        return total
    return Words(_NOT_APPLIED.say("en", repair=total.en), _NOT_APPLIED.say("zh", repair=total.zh))


def describe(repair: str, count: int, applied: bool = True) -> Phrase:
    plural = "" if count == 1 else "s"
    words = _CALLS.fill(n=count, s=plural) if repair == "call" else NAMES[repair].fill()
    return words if applied else _NOT_APPLIED.fill(repair=words)
