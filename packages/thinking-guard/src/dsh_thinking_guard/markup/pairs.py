"""The markers that models put around a thought, or around the answer that follows one."""

import re
from typing import Literal, NamedTuple


class Pair(NamedTuple):
    """Each marker is a pattern that starts with `<`, `[` or `◁`."""

    opener: str
    closer: str
    holds: Literal["thought", "answer"] = "thought"
    is_plain: bool = False
    """Ordinary XML has such an element too, so half of the pair proves nothing."""
    lone_closer: str = ""
    """Where not every closer ends a thought whose opener was in the prompt: those that do."""

    def is_opened_by(self, marker: str) -> bool:
        return bool(self.opener and re.fullmatch(self.opener, marker))

    def is_closed_by(self, marker: str) -> bool:
        return bool(re.fullmatch(self.closer, marker))

    def ends_unopened_thought(self, text: str) -> bool:
        """`text` is a marker and what follows it."""
        may_be_lone = self.holds == "thought" and not self.is_plain
        return may_be_lone and bool(re.match(self.lone_closer or self.closer, text))


def _harmony(channel: str) -> str:
    return rf"(?:<\|start\|>assistant)?<\|channel\|>{channel} ?<\|message\|>"


_THINK = "(?:think|thinking|mm:think|seed:think|ernie:think)"
_HARMONY_ANSWER = _harmony("(?:final|commentary)")
_APRIEL_ANSWER = r"\[BEGIN FINAL RESPONSE\]"

PAIRS = (
    Pair(f"<{_THINK}>", f"</{_THINK}>"),  # Models mix these, such as `<think>` and `</mm:think>`.
    Pair("<thought>", "</thought>", is_plain=True),
    Pair("<reasoning>", "</reasoning>", is_plain=True),
    Pair(r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    Pair(r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    Pair(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    Pair("◁think▷", "◁/think▷"),  # Earlier Kimi
    Pair(r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    Pair(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    Pair("", _APRIEL_ANSWER),
    Pair(
        _harmony("analysis"), rf"<\|end\|>|{_HARMONY_ANSWER}", lone_closer=r"<\|end\|><\|start\|>"
    ),
    Pair(_HARMONY_ANSWER, r"<\|(?:end|return)\|>", "answer"),
    Pair(r"<\|START_(?:TEXT|RESPONSE)\|>", r"<\|END_(?:TEXT|RESPONSE)\|>", "answer"),  # Cohere
    Pair(r"<\|open\|>response<\|sep\|>", r"<\|close\|>response<\|sep\|>", "answer"),  # Kimi K3
    Pair(_APRIEL_ANSWER, r"\[END FINAL RESPONSE\]", "answer"),
    Pair("<answer>", "</answer>", "answer", is_plain=True),  # Hunyuan A13B
)
