"""The states of the thought parser, and every move between them.

This file knows no marker and no chunk. `think.py` decides which event a piece of the reply is, and
what to emit; it can change state only by a move that is listed here.

A reply takes one of three ways to its answer:

    START -> OPENING -> THOUGHT -> CLOSED -> ANSWER         <think>Why.</think>So.
    START -> TEXT -> CLOSER_IN_TEXT -> CLOSED -> ANSWER     Why.</think>So.
    START -> CLOSER_IN_REASONING -> CLOSED -> ANSWER        the same, all sent as reasoning

A healthy reply stays in TEXT. Where a marker may be content, the parser holds what follows in a
state of its own, until the marker is CONFIRMED or REJECTED.
"""

from enum import Enum, auto


class State(Enum):
    START = auto()
    """The text is blank so far."""
    TEXT = auto()
    """Text flows, and a lone closer may yet show that it was a thought."""
    RESUMED = auto()
    """The text goes on with a code span that the reasoning broke off in. Held."""
    OPENING = auto()
    """After an opener that may be a copy, or the subject of a sentence. Held."""
    THOUGHT = auto()
    """Text flows as reasoning, up to the opener's partner."""
    PRESUMED = auto()
    """The same with no opener, because this route's template writes it."""
    DOUBTED = auto()
    """After a closer that counts only if no better one follows. Held."""
    CLOSER_IN_TEXT = auto()
    """After a lone closer, which counts only if something follows it. Held."""
    CLOSER_IN_REASONING = auto()
    """After a closer in the reasoning. The rest is the answer, unless text follows. Held."""
    CLOSED = auto()
    """A thought has ended, and the answer has not begun."""
    FRAMED = auto()
    """In an answer that has markers of its own."""
    UNFRAMED = auto()
    """After such an answer. Harmony may send another thought or answer."""
    ANSWER = auto()
    """Markers are content from here on."""


class Event(Enum):
    PROSE = auto()
    PROSE_ON_KNOWN_ROUTE = auto()
    HALF_A_SPAN = auto()
    OPENER = auto()
    CLOSER = auto()
    DOUBTFUL_CLOSER = auto()
    LONE_CLOSER = auto()
    CLOSER_IN_REASONING = auto()
    FRAME_START = auto()
    FRAME_END = auto()
    CONFIRMED = auto()
    REJECTED = auto()
    END = auto()
    """A structured call or the finish has ended the text."""


HOLDING = (
    State.RESUMED,
    State.OPENING,
    State.DOUBTED,
    State.CLOSER_IN_TEXT,
    State.CLOSER_IN_REASONING,
)

MOVES: dict[State, dict[Event, State]] = {
    State.START: {
        Event.PROSE: State.TEXT,
        Event.PROSE_ON_KNOWN_ROUTE: State.PRESUMED,
        Event.HALF_A_SPAN: State.RESUMED,
        Event.OPENER: State.OPENING,
        Event.LONE_CLOSER: State.CLOSER_IN_TEXT,
        Event.CLOSER_IN_REASONING: State.CLOSER_IN_REASONING,
        Event.FRAME_START: State.FRAMED,
    },
    State.TEXT: {
        Event.OPENER: State.OPENING,
        Event.LONE_CLOSER: State.CLOSER_IN_TEXT,
        Event.END: State.ANSWER,
    },
    State.RESUMED: {
        Event.PROSE: State.TEXT,
    },
    State.OPENING: {
        Event.CONFIRMED: State.THOUGHT,
        Event.REJECTED: State.ANSWER,
    },
    State.THOUGHT: {
        Event.CLOSER: State.CLOSED,
        Event.DOUBTFUL_CLOSER: State.DOUBTED,
        Event.END: State.ANSWER,
    },
    State.PRESUMED: {
        Event.CLOSER: State.CLOSED,
        Event.END: State.ANSWER,
    },
    State.DOUBTED: {
        Event.CLOSER: State.CLOSED,
    },
    State.CLOSER_IN_TEXT: {
        Event.CLOSER: State.CLOSED,
        Event.REJECTED: State.ANSWER,
    },
    State.CLOSER_IN_REASONING: {
        Event.CLOSER: State.CLOSED,
        Event.REJECTED: State.START,
    },
    State.CLOSED: {
        Event.PROSE: State.ANSWER,
        Event.OPENER: State.OPENING,
        Event.CLOSER: State.CLOSED,
        Event.FRAME_START: State.FRAMED,
    },
    State.FRAMED: {
        Event.FRAME_END: State.UNFRAMED,
    },
    State.UNFRAMED: {
        Event.PROSE: State.ANSWER,
        Event.OPENER: State.OPENING,
        Event.FRAME_START: State.FRAMED,
    },
    State.ANSWER: {
        Event.OPENER: State.OPENING,
    },
}
