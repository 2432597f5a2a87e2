"""Stock DSH with and without the bridge, with every installed plugin active.

Two DSH processes, one linked, take turns at the same scripted task, and the medians are compared.
Times are DSH's own, from its session log, so they are wall-clock and need a quiet machine.

- Stream: one reply of 20,000 four-character deltas, which the provider has encoded beforehand.
- Step: short tool-calling steps, from the start of one to the start of the next, on 2 MB of
  history. The history is either prompts, which no plugin shortens, so that the difference is all
  overhead, or tool results, which plugins may move out of the request.
"""

import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from statistics import median

from dsh_core.testing import call, reply_chunks
from dsh_core.testing.dsh import StockDsh, Turn
from dsh_core.testing.provider import Answer, Scripted, ScriptedProvider
from dsh_core.testing.provider_wire import anthropic_wire

DELTAS = 20_000
STREAM_ROUNDS = 15
PARTS, PART_CHARS = 50, 40_000
STEP_ROUNDS, STEPS = 6, 12
SENTENCE = "the cache is stale so we read `config.py` again, then check that a < b holds."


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
        yield pair


def play(dsh: StockDsh, session: str, *replies: Scripted, prompt: str = "Go on.") -> Turn:
    dsh.model.session = session
    dsh.model.add(*replies)
    turn = dsh.run(prompt, session)
    assert turn.finish == "completed", turn.data("turn/end")
    return turn


def times(turn: Turn, kind: str) -> list[int]:
    return [event["time"] for event in turn.events if event["type"] == kind]


def stream(pair: list[StockDsh]) -> None:
    text = prose(DELTAS * 4, 0)
    wire = anthropic_wire({}, reply_chunks(text), 0, 1)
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
        for number in range(PARTS):
            part = prose(PART_CHARS, number)
            if history == "prompts":
                play(dsh, history, "Noted.", prompt=part)
            else:
                (dsh.cwd / f"{number}.txt").write_text(part, "utf-8")
                play(dsh, history, call("read", file_path=f"{number}.txt"), "Read.")
    gaps: list[list[int]] = [[], []]
    for number in range(STEP_ROUNDS):
        for dsh, own in zip(pair, gaps, strict=True):
            names = [f"note-{number}-{step}.txt" for step in range(STEPS)]
            for name in names:
                (dsh.cwd / name).write_text(name, "utf-8")
            turn = play(dsh, history, *(call("read", file_path=name) for name in names), "Done.")
            own += (later - earlier for earlier, later in pairwise(times(turn, "step/start")))
    plain, linked = map(median, gaps)
    sizes = " against ".join(f"{len(dsh.model.requests[-1].raw) / 1e6:.1f}" for dsh in pair[::-1])
    print(
        f"bridge step, 2 MB of {history}: {linked - plain:+.1f} ms (target: under 10); "
        f"{linked:.0f} against {plain:.0f} ms, sending {sizes} MB"
    )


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
