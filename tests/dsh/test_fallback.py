"""Whichever chunk the child dies at, JavaScript finishes a well-formed reply that lacks nothing."""

import json
import random
import re

import dsh_core as core
from dsh_core import Host, Opaque, Reasoning, ToolCall
from dsh_core.formats.dsh_chunks import chunk_from_json, chunk_to_json
from dsh_core.frontends.bridge.batches import feed_batch
from dsh_core.testing import assert_well_formed, call, reply_chunks

SIGNED = Reasoning("w1 w2 cat w3", replay={"signature": "signed"})
READ, WRITE = call("read", path="a"), call("write", path="b")
REPLIES = [
    ["w1 ca w2 cat w3"],
    [SIGNED, "w4 [w5 w6] w7 [w8", READ],
    [Reasoning("w1 cat"), "w2 {w3 w4} w5 {w6", READ, WRITE],
    ["{w1 w2} w3 + w4 [w5", READ],
    ["[w1", Opaque("image"), "w2 ca", SIGNED],
    [SIGNED, "+"],
]


class Moves:
    """Makes `{…}` reasoning, and `+` a call."""

    order, held, inside = 100, 0, False

    def feed(self, chunk):
        if not isinstance(chunk, core.TextDelta):
            return None
        out = []
        for letter in chunk.text:
            self.inside = letter == "{" or (self.inside and letter != "}")
            delta = core.ReasoningDelta if self.inside else core.TextDelta
            out.append(core.new_call("made", "{}") if letter == "+" else delta(chunk.index, letter))
        return out


class Holds:
    """Holds everything from `[` to `]`, across blocks."""

    order = 900

    def __init__(self):
        self.hold = core.Hold()

    @property
    def held(self):
        return self.hold.size

    def feed(self, chunk):
        text = getattr(chunk, "text", "")
        if isinstance(chunk, core.Finish) or "]" in text:
            return [*self.hold.release(), chunk]
        if self.held or "[" in text:
            self.hold.add(chunk)
            return []
        return None


class Editor:
    @core.hookimpl
    def llm_stream(self):
        edits = [core.ReplaceText({"cat": "dog"}, channel=c) for c in ("text", "reasoning")]
        return [Moves(), *edits, Holds()]


def recordings(home):
    for plugins in ({"editor": Editor}, {}):
        with Host(plugins, home=home, strict=True) as host:
            for blocks in REPLIES:
                for cut in (1, None, random.Random(1)):
                    pipeline = host.session(stored=False).pipeline(core.Request(core.Route("", "")))
                    chunks = [chunk_to_json(chunk) for chunk in reply_chunks(*blocks, cut=cut)]
                    answers = [feed_batch(pipeline, [chunk], None) for chunk in chunks]
                    yield blocks, bool(plugins), {"chunks": chunks, "answers": answers}


def letters(blocks):
    """The words' characters, which no stage changes, though one may move them."""
    texts = (block if isinstance(block, str) else getattr(block, "text", "") for block in blocks)
    return sorted(re.findall(r"w|\d", "".join(texts)))


def test_nothing_is_lost_or_doubled_for_a_death_at_any_chunk(rig, request, tmp_path):
    cases = list(recordings(tmp_path))
    (tmp_path / "in.json").write_text(json.dumps([case for _, _, case in cases]))
    with rig() as dsh:
        paths = {"input": str(tmp_path / "in.json"), "output": str(tmp_path / "out.json")}
        config = {"module": (dsh.home / "bridge" / "relay.mjs").as_uri(), **paths}
        row = {"id": "cuts", "name": str(request.path.with_name("cuts.mjs")), "config": config}
        dsh.patches.append({"insert": [row]})
        done = dsh.headless("Go.")
    assert (tmp_path / "out.json").exists(), done.stderr

    results = json.loads((tmp_path / "out.json").read_text())
    for (given, edited, case), runs in zip(cases, results, strict=True):
        assert runs[0] == case["chunks"]
        for run in runs:
            assert edited or run == case["chunks"]
            chunks = [chunk_from_json(raw) for raw in run]
            assert_well_formed(chunks)
            ends = {c.index: c.block for c in chunks if isinstance(c, core.BlockEnd)}
            blocks = [ends[c.index] for c in chunks if isinstance(c, core.BlockStart)]
            assert letters(blocks) == letters(given) == letters(chunks)
            calls = [(b.name, b.arguments) for b in blocks if isinstance(b, ToolCall)]
            wanted = [(b.name, b.arguments) for b in given if isinstance(b, ToolCall)]
            assert [made for made in calls if made != ("made", "{}")] == wanted
            assert (Opaque("image") in blocks) == (Opaque("image") in given)
            assert sum(isinstance(chunk, core.Usage) for chunk in chunks) == 1

            entries = chunks[-1].replay_state["blocks"]
            assert [entry["type"] for entry in entries] == [block.type for block in blocks]
            signed = [b.text for b, e in zip(blocks, entries, strict=True) if "signature" in e]
            assert signed == [SIGNED.text] * (SIGNED in given)
