"""The scripted model. What it does follows from what the request shows of the task."""

import json
import re

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import ABNORMAL_FINISHES, Answer
from dsh_core.testing.provider_history import text_of

from .task import FINISHED, PAUSED, SIDE_FILE, file_name, go_ahead, nudge

SUMMARY_DEMAND = "Write a detailed summary of the conversation so far."
TURN_PARTS = 5
DELTA_CHARS = 23


class Model:
    def __init__(self, quirks):
        self.quirks = quirks
        self.task = None
        """Whose request comes next. It gives the secret to plant, and what must be visible."""
        self.outage = False
        self.late_outage = False

    def __call__(self, request):
        view = View(request)
        if self.outage or (self.late_outage and view.has_used_a_plugin):
            self.outage = False
            self.late_outage = False
            return self._fail(request, view)
        if request.purpose == "compaction" or SUMMARY_DEMAND in view.said:
            return Answer([self.task.summary(view.position)], cut=DELTA_CHARS)
        missing = [text for text in self.task.must_see if text not in view.said]
        if missing:
            return f"I cannot see {missing}."
        blocks, finish = self._step(request, view)
        return Answer(blocks, finish, cut=DELTA_CHARS)

    def _fail(self, request, view):
        if request.body.get("stream") and view.position % 2:
            return Answer([self._thought(view)], stop_after=2, ending="drop")
        return Answer(status=503, message="Overloaded")

    def _thought(self, view):
        plan = "I will check that each balance adds up before I go on. " * 4
        return Reasoning(f"The passcode is {self.task.secret}. {view.position} are read. {plan}")

    def _step(self, request, view):
        """The blocks of the next reply, and its finish reason if that is unusual."""
        position = view.position
        thought = self._thought(view)
        quirk = self.quirks.get(position)
        was_nudged = nudge(position) in view.said
        if position >= self.task.parts:
            return [thought, FINISHED], None
        lookup = None if view.has_used_a_plugin else self._lookup(quirk, request, view)
        if lookup and quirk != "search_and_read":
            return [thought, lookup], None
        if position % TURN_PARTS == 0 and go_ahead(position) not in view.said and not was_nudged:
            if quirk == "think_tags":
                return [f"<think>{thought.text}</think>{PAUSED}"], None
            return [thought, PAUSED], None

        read = call("read", file_path=file_name(position + 1))
        if lookup:
            return [thought, lookup, read], None
        if quirk == "two_calls":
            return [thought, call("read", file_path=SIDE_FILE), read], None
        if quirk == "think_tags":
            return [f"<think>{thought.text}</think>On to the next part.", read], None
        if quirk == "call_as_text" and not was_nudged:
            return [thought, _as_text(file_name(position + 1))], None
        if quirk == "only_thought" and not was_nudged:
            return [thought], None
        if quirk == "cut_short" and not was_nudged:
            reasons = ABNORMAL_FINISHES[request.protocol]
            return [thought, _as_text("never-to-be-read.txt")], reasons[position % len(reasons)]
        if "<summary>" in view.said:
            return [thought, f"<summary>{position} parts add up.</summary>", read], None
        return [thought, read], None

    def _lookup(self, quirk, request, view):
        """A call of a plugin's tool that would find any user's secret, if it could reach it."""
        if quirk in ("search", "search_and_read") and "sumidx_search" in request.offered:
            return call("sumidx_search", query="passcode")
        if quirk == "read_back" and "longtask_read" in request.offered:
            stubs = re.findall(r"longtask_read id=(\w+)", view.said)
            if stubs:
                return call("longtask_read", id=stubs[0])
            return call("longtask_read", query=self.task.secret)
        return None


class View:
    """What a request shows, apart from the model's own prose and what plugins' tools returned."""

    def __init__(self, request):
        texts = [text_of(request.system)]
        names = {}
        numbers = []
        self.has_used_a_plugin = False
        """Since it last read a part."""
        for entry in request.history:
            texts += [block["content"] for block in entry.of_type("compaction")]
            if entry.role == "assistant":
                names = {made["id"]: made["name"] for made in entry.calls}
                # The results may have been pruned.
                numbers += re.findall(r"part-(\d+)", json.dumps([c["input"] for c in entry.calls]))
                if names:
                    self.has_used_a_plugin = "read" not in names.values()
                continue
            texts.append(entry.text)
            for result in entry.results:
                if names[result["tool_use_id"]] == "read":
                    texts.append(text_of(result["content"]))
        self.said = "\n".join(texts)
        numbers += re.findall(r"Ledger part (\d+)\b(?!…)", self.said)
        self.position = max(map(int, numbers), default=0)


def _as_text(path):
    written = json.dumps({"name": "read", "arguments": {"file_path": path}})
    return f"<tool_call>\n{written}\n</tool_call>"
