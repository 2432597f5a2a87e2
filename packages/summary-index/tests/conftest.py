import json

import pytest

from dsh_core import Event, Message, Text, ToolCall
from dsh_summary_index import plugin

BARE = "## Primary Request and Intent\n- Fix the import.\n\n## Next Step\n- Go on."
FILLER = "\n" + "nothing of note here. " * 30


class Agent:
    """A scripted session with this plugin, and short ways to give it a past."""

    def __init__(self, run):
        self.run = run
        run.user("Fix the import.")

    @property
    def history(self):
        return self.run.session.history

    def sees(self, result, tool="read", error=False, **arguments):
        """One tool call and its result. Returns the result's seq."""
        call = ToolCall(f"c{self.history.next_seq}", tool, json.dumps(arguments))
        self.run.conversation.add(Message((call,), role="assistant"))
        blocks = (Text(result),)
        self.run.conversation.add(
            Message(blocks, role="tool", tool_call_id=call.id, is_error=error)
        )
        return self.history.surface[-1]

    def compact(self, summary=BARE, keep=0):
        """Compact, take the next step, and return the cards that it got."""
        self.run.compact(summary, keep)
        return self.cards()

    def cards(self):
        return [text for text in self.injections() if text.startswith("[sumidx]")]

    def injections(self):
        """Take the next step, and return what it was given."""
        before = len(self.run.reported("inject"))
        self.run.request()
        return self.run.reported("inject")[before:]

    def card_after(self, text, summary=BARE, **arguments):
        self.sees(text + FILLER, **arguments)
        (card,) = self.compact(summary)
        return card

    def compact_as_dsh(self, summary=BARE, past=False, **data):
        """Write the events directly, to have them broken, or missed by the hooks."""
        seq, seqs = self.history.next_seq, list(self.history.surface)
        data = {
            "compactionId": f"k{seq}",
            "summary": [{"type": "text", "text": summary}],
            "shadowedSeqs": seqs,
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
        } | data
        source = {"kind": "compact-checkpoint"}
        message = Message((Text(summary),), role="user", id=f"m{seq}", source=source)
        self.run.session.record(Event(seq, 0, "compaction/summary", data), past=past)
        checkpoint = Event(seq + 1, 0, "user/message", {}, message, (seqs[0], seqs[-1]))
        self.run.session.record(checkpoint, past=past)

    def prune(self, seq):
        """Replace a result by its ends, as DSH does. Returns the copy's seq."""
        message = self.history.event(seq).message
        short = message.with_text(f"{message.text[:20]} [pruned] {message.text[-20:]}")
        copy = Event(self.history.next_seq, 0, "tool/result", {}, short, (seq, seq), (seq,))
        self.run.session.record(copy)
        return copy.seq

    def search(self, query="", **arguments):
        return self.run.tool("sumidx_search", query=query, **arguments)

    def read(self, **arguments):
        return self.run.tool("sumidx_read", **arguments)

    def probe(self, **arguments):
        return self.run.tool("sumidx_probe", **arguments)

    @property
    def entries(self):
        return [json.loads(line) for line in self.probe(action="export").split("\n") if line]


@pytest.fixture
def agent(scripted):
    def begin(others=None, **settings):
        plugins = {"summary-index": plugin} | (others or {})
        return Agent(scripted(plugins, settings={"summary-index": settings}))

    return begin


@pytest.fixture
def filler():
    """Enough text without literals for a compaction to be indexed."""
    return FILLER
