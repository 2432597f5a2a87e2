"""The kinds of repair, and the words that report them."""

from typing import Literal, TypeAlias

from dsh_core import Words

Repair: TypeAlias = Literal[
    "call", "echo", "invented", "thought", "unclosed", "seam", "answer", "repeat", "wrap", "openers"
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
}
_CALLS = Words("{n} call{s} restored", "还原了 {n} 个工具调用")
_NOT_APPLIED = Words("report only: {repair}", "仅报告：{repair}")


def describe(repair: str, count: int, language: str, applied: bool = True) -> str:
    words = (_CALLS if repair == "call" else NAMES[repair]).say(
        language, n=count, s="" if count == 1 else "s"
    )
    return words if applied else _NOT_APPLIED.say(language, repair=words)
