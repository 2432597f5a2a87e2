"""What the plugins did, step by step, for people."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from click import style

from dsh_core.api.words import Words
from dsh_core.frontends.replay.terminal import columns, one_line, pad, wrap
from dsh_core.model.events import Activity
from dsh_core.model.history import History
from dsh_core.model.text import clip

_SHOWN = {"repair": 10, "inject": 6, "warning": 10}
_SHOWN_OTHERS = 3
_QUOTED_LINES = 6
_CONTEXT_CHARS = 60
_TURN = Words("Turn {turn}", "第 {turn} 轮")
_STEP = Words("step {step}", "第 {step} 步")
_START = Words("start", "开始")
_BEFORE, _AFTER = Words("before", "之前"), Words("after", "之后")
_MORE = Words("{kind} ({count} more)", "{kind}（另有 {count} 条）")
_LEFT_OUT = Words("Left out here, and shown by --all:", "以下内容已省略，可用 --all 查看：")
_MORE_LINES = Words("(+{count} more)", "（另有 {count} 行）")
_QUOTING = {
    "inject": Words("tells the model, at its next step:", "在下一步告知模型："),
    "show": Words("shows the user:", "向用户显示："),
}
_BLOCKS = {
    "text": Words("text", "正文"),
    "reasoning": Words("reasoning", "推理"),
    "tool-call": Words("tool call", "工具调用"),
}
_COLOURS = {"fault": "red", "warning": "yellow"}


class Timeline:
    """Unless `whole`, it keeps the first few activities of each kind, and the start of a text."""

    def __init__(self, history: History, language: str, whole: bool) -> None:
        self._language = language
        self._whole = whole
        self._prompts = _prompts(history)

    def lines(self, effects: list[Activity]) -> Iterator[str]:
        shown, left_out = (effects, Counter[tuple[str, str]]()) if self._whole else _select(effects)
        width = max(columns(self._step(effect)) for effect in shown)
        for previous, effect, following in zip(
            [None, *shown], shown, [*shown[1:], None], strict=False
        ):
            if previous is None or previous.turn != effect.turn:
                yield from ("", self._turn(effect.turn))
            step = "" if _same_step(previous, effect) else self._step(effect)
            yield from self._entry(f"  {pad(step, width)}  ", effect)
            # Every repair of one reply carries the same before and after.
            if not (following and _same_step(following, effect) and following.kind == "repair"):
                yield from self._change(effect, width + 6)
        if left_out:
            yield from ("", _LEFT_OUT.say(self._language))
        for (plugin, kind), count in left_out.items():
            yield "  " + one_line(f"{plugin}: {_MORE.say(self._language, count=count, kind=kind)}")

    def _turn(self, turn: int) -> str:
        title = _TURN.say(self._language, turn=turn)
        prompt = self._prompts.get(turn)
        return style(title, bold=True) + (f"  “{prompt}”" if prompt else "")

    def _step(self, effect: Activity) -> str:
        return (_STEP if effect.step else _START).say(self._language, step=effect.step)

    def _entry(self, margin: str, effect: Activity) -> Iterator[str]:
        indent, quoting = columns(margin), _QUOTING.get(effect.kind)
        name = one_line(effect.plugin)
        text = quoting.say(self._language) if quoting else effect.say(self._language)
        first, *rest = self._wrapped(text, indent + columns(name) + 2)
        yield f"{margin}{style(name, fg=_COLOURS.get(effect.kind, 'cyan'))}: {first}"
        yield from (" " * (indent + columns(name) + 2) + line for line in rest)
        for line in self._wrapped(effect.text, indent + 4) if quoting else ():
            yield " " * (indent + 2) + style(f"│ {line}".rstrip(), dim=True)

    def _change(self, effect: Activity, indent: int) -> Iterator[str]:
        before, after = (
            outlined_blocks(effect.data.get("before")),
            outlined_blocks(effect.data.get("after")),
        )
        gone = [block for block in before if block not in after]
        new = [block for block in after if block not in before]
        if before != after and not (gone and new):
            gone, new = before, after
        # Begin near the first difference, which may be far into a long reply.
        alike = alike_chars(gone[0][1], new[0][1]) if gone and new else 0
        skip = 0 if self._whole or alike < 2 * _CONTEXT_CHARS else alike - _CONTEXT_CHARS
        sides = [(_BEFORE, gone, "red"), (_AFTER, new, "green")]
        side_width = max(columns(side.say(self._language)) for side, _, _ in sides) + 2
        kind_width = max(columns(words.say(self._language)) for words in _BLOCKS.values()) + 2
        for side, blocks, colour in sides:
            label = side.say(self._language)
            for index, (kind, text) in enumerate(blocks):
                name = one_line(_BLOCKS.get(kind, Words(kind)).say(self._language))
                text = f"…{text[skip:]}" if skip and index == 0 else text
                for line in self._wrapped(text, indent + side_width + kind_width):
                    labels = style(pad(label, side_width), fg=colour) + pad(name, kind_width)
                    yield " " * indent + labels + line
                    label = name = ""

    def _wrapped(self, text: str, indent: int) -> list[str]:
        lines = list(wrap(text.strip(), indent))
        if self._whole:
            return lines
        lines = [line for line in lines if line] or [""]
        if len(lines) <= _QUOTED_LINES + 1:
            return lines
        more = _MORE_LINES.say(self._language, count=len(lines) - _QUOTED_LINES)
        return [*lines[:_QUOTED_LINES], f"… {more}"]


def _select(effects: list[Activity]) -> tuple[list[Activity], Counter[tuple[str, str]]]:
    """The first few of each kind, and of messages that open alike only one. Then the rest."""
    shown = []
    openings: set[tuple[str, str]] = set()
    counts: Counter[tuple[str, str]] = Counter()
    left_out: Counter[tuple[str, str]] = Counter()
    for effect in effects:
        key, opening = (effect.plugin, effect.kind), (effect.plugin, effect.text.partition("\n")[0])
        repeated = effect.kind == "inject" and opening in openings
        if repeated or counts[key] >= _SHOWN.get(effect.kind, _SHOWN_OTHERS):
            left_out[key] += 1
        else:
            shown.append(effect)
            counts[key] += 1
            openings.add(opening)
    return shown, left_out


def _same_step(other: Activity | None, effect: Activity) -> bool:
    return other is not None and (other.turn, other.step) == (effect.turn, effect.step)


def alike_chars(old: str, new: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


def outlined_blocks(outline: Any) -> list[tuple[str, str]]:
    """A plugin may put its own `before` and `after` in a report."""
    if not isinstance(outline, list):
        return [("text", outline)] if isinstance(outline, str) else []
    return [(str(b.get("type")), str(b.get("text"))) for b in outline if isinstance(b, dict)]


def _prompts(history: History) -> dict[int, str]:
    """The first words of the user in each turn."""
    prompts: dict[int, str] = {}
    turn = 0
    for event in history.events:
        if event.type == "turn/start":
            turn = number if type(number := event.data.get("turn")) is int else turn + 1
        elif event.message and event.message.source_kind == "user" and turn not in prompts:
            prompts[turn] = clip(one_line(event.message.text[:1000]), 80)
    return prompts
