"""What the model is told after a reply."""

from dsh_core import Continue, Effect, Inject, Message, Reply, clip
from dsh_reasoning_summary import texts
from dsh_reasoning_summary.stage import MAX_TAG_CHARS
from dsh_reasoning_summary.state import State
from dsh_reasoning_summary.tag_parser import Tag

MAX_REMINDERS = 3
MAX_CONTINUATIONS = 3


def relay(state: State, summary: Tag | None) -> list[Effect]:
    """Hand a tool step's summary back. The host delivers it after all the step's results."""
    note = clip(summary.text, MAX_TAG_CHARS) if summary else ""
    if note and summary and summary.closed:
        state.misses = 0
        state.count("complete")
        return [Inject(f"{texts.COMPLETE}\n{note}\n{texts.OWN_NOTE}")]
    state.misses += 1
    state.count("partial" if note else "missing")
    reminds = state.misses <= MAX_REMINDERS
    if note:
        reminder = [texts.CLOSE_THE_TAG] if reminds else []
        return [Inject("\n".join([texts.PARTIAL, note, *reminder, texts.OWN_NOTE]))]
    return [Inject(f"{texts.MISSING}\n{texts.WRITE_THE_TAG}")] if reminds else []


def stop_spin(state: State, reply: Reply) -> list[Effect]:
    """A reply that was cut off starts no step, but the notice waits for the next one."""
    state.suppressed = True
    state.count("spins")
    return [(Continue if reply.finish.kind == "stop" else Inject)(texts.NO_CALL)]


def continue_turn(state: State, reply: Reply, turn: int) -> list[Effect]:
    if reply.finish.kind != "stop" or reply.continuing or not is_reasoning_only(reply):
        return []
    if state.turn != turn:
        state.turn, state.continuations = turn, 0
    if state.continuations >= MAX_CONTINUATIONS:
        return []
    state.continuations += 1
    state.count("continued")
    return [Continue(texts.CONTINUE)]


def is_reasoning_only(reply: Reply | Message) -> bool:
    acts = any(block.type in ("tool-call", "image") for block in reply.content)
    return not acts and not reply.text.strip() and bool(reply.reasoning.strip())
