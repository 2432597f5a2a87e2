"""Stock DSH with and without the bridge, with every installed plugin active.

Two DSH processes, one linked, take turns at the same scripted task, and the medians are compared.
Times are DSH's own, from its session log, so they are wall-clock and need a quiet machine.

- Stream: one reply of 20,000 four-character deltas, which the provider has encoded beforehand.
- Step: short tool-calling steps, from the start of one to the start of the next, on 2 MB of
  history. The history is either prompts, which no plugin shortens, so that the difference is all
  overhead, or tool results, which plugins may move out of the request. DSH's own step is far longer
  than the difference, so a probe inside DSH also adds up the time for which a call to Python was
  under way. Some of that overlaps with DSH's own work.
"""

import json
import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from statistics import median

from dsh_core import Text, ToolCall
from dsh_core.testing import call
from dsh_core.testing.dsh import StockDsh, Turn
from dsh_core.testing.provider import Answer, Rules, Scripted, ScriptedProvider
from dsh_core.testing.provider_anthropic import anthropic_wire
from dsh_core.testing.provider_wire import Draft

DELTAS = 20_000
STREAM_ROUNDS = 11
TURNS, PARTS, PART_CHARS = 5, 10, 40_000
STEP_ROUNDS, STEPS = 5, 10
SENTENCE = "the cache is stale so we read `config.py` again, then check that a < b holds."
PROBE = """
import { writeFileSync } from 'node:fs'
import { Child } from './dsh/dsh-plugins/bridge/child.mjs'

export function apply(ctx) {
  const { call } = Child.prototype
  let calls = 0, since = 0, busy = 0, steps = []
  Child.prototype.call = function (...args) {
    if (!calls++) since = performance.now()
    return call.apply(this, args).finally(() => {
      if (!--calls) busy += performance.now() - since
    })
  }
  ctx.on('session/event', (_, { type }) => {
    if (type === 'turn/start') steps = []
    if (type === 'step/start') steps.push(busy)
    if (type === 'turn/end') writeFileSync('../busy.json', JSON.stringify(steps))
  })
}
"""


def prose(size: int, seed: int) -> str:
    rng = random.Random(seed)
    lines = (" ".join(rng.choices(SENTENCE.split(), k=14)) for _ in range(size // 40))
    return "\n".join(lines)[:size]


@contextmanager
def plain_and_linked() -> Iterator[list[StockDsh]]:
    with ExitStack() as stack:
        pair = []
        for linked in (False, True):
            root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            model = stack.enter_context(ScriptedProvider())
            pair.append(stack.enter_context(StockDsh(root, model, linked=linked)))
        probe = pair[1].root / "probe.mjs"
        probe.write_text(PROBE, "utf-8")
        pair[1].patches.append({"insert": [{"id": "probe", "name": str(probe)}]})
        yield pair


def play(dsh: StockDsh, session: str, *replies: Scripted, prompt: str = "Go on.") -> Turn:
    dsh.model.session = session
    dsh.model.add(*replies)
    turn = dsh.run(prompt, session)
    assert turn.finish == "completed", turn.data("turn/end")
    return turn


def times(turn: Turn, kind: str) -> list[int]:
    return [event["time"] for event in turn.events if event["type"] == kind]


def differences(values: Sequence[float]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(values)]


def reads(dsh: StockDsh, files: dict[str, str]) -> list[ToolCall]:
    for name, text in files.items():
        (dsh.cwd / name).write_text(text, "utf-8")
    return [call("read", file_path=name) for name in files]


def stream(pair: list[StockDsh]) -> None:
    text = prose(DELTAS * 4, 0)
    wire = anthropic_wire({}, Draft([Text(text)]), Rules())
    reply = Answer(raw=[b"".join(data for data, _ in wire.events)])
    rates: list[list[float]] = [[], []]
    for number in range(STREAM_ROUNDS):
        for dsh, own in zip(pair, rates, strict=True):
            turn = play(dsh, f"stream-{number}", reply)
            assert turn.text == text
            own.append(DELTAS * 1000 / (times(turn, "step/end")[0] - times(turn, "step/start")[0]))
    plain, linked = (median(own[2:]) for own in rates)
    print(
        f"bridge stream: {linked:,.0f} chunks/s against {plain:,.0f} without, "
        f"{linked / plain:.0%} (target: at least 70%)"
    )


def steps(pair: list[StockDsh], history: str) -> None:
    for dsh in pair:
        for number in range(TURNS):
            parts = {
                f"{number}-{n}.txt": prose(PART_CHARS, number * PARTS + n) for n in range(PARTS)
            }
            if history == "prompts":
                play(dsh, history, "Noted.", prompt="\n".join(parts.values()))
            else:
                play(dsh, history, reads(dsh, parts), "Read.")
    gaps: list[list[float]] = [[], []]
    busy: list[float] = []
    for number in range(STEP_ROUNDS):
        for dsh, own in zip(pair, gaps, strict=True):
            names = [f"note-{number}-{step}.txt" for step in range(STEPS)]
            turn = play(dsh, history, *reads(dsh, {name: name for name in names}), "Done.")
            own += differences(times(turn, "step/start"))
        busy += differences(json.loads((pair[1].root / "busy.json").read_bytes()))
    plain, linked = map(median, gaps)
    sizes = " against ".join(f"{len(dsh.model.requests[-1].raw) / 1e6:.1f}" for dsh in pair[::-1])
    print(
        f"bridge step, 2 MB of {history}: {linked - plain:+.1f} ms (target: under 10); "
        f"{linked:.0f} against {plain:.0f} ms, sending {sizes} MB"
    )
    print(f"bridge step, 2 MB of {history}, in Python: {median(busy):.1f} ms (target: under 10)")


def main() -> None:
    if find_spec("deepseek_harness") is None:
        print("bridge: skipped, as deepseek-harness-sdk is not installed")
        return
    with plain_and_linked() as pair:
        stream(pair)
        steps(pair, "prompts")
        steps(pair, "results")


if __name__ == "__main__":
    main()
