"""What crosses the pipe follows what is new, not the length of the history."""

import json

import pytest

import dsh_core as core
from dsh_core.frontends.bridge.blame import blame
from dsh_core.frontends.bridge.server import Server

ROUTE = {"provider": "p", "model": "m"}


class Toy:
    @core.hookimpl
    def llm_request(self, request):
        """`hide N` hides message N, for as long as it is the last."""
        messages = list(request.messages)
        for at in map(int, messages[-1].text.split()[1:]):
            messages[at] = messages[at].with_text("hidden")
        return core.replace(request, messages=tuple(messages))

    @core.hookimpl
    def llm_stream(self):
        return [core.EditLines(str.upper, channel="reasoning")]


@pytest.fixture
def ask(dsh_home):
    server = Server()
    server.host = core.Host({"toy": Toy}, strict=True)

    def ask(method, **params):
        call = {"id": 1, "method": method, "params": {"session": "s", **params}}
        answer = json.loads(server.answer(call))
        return answer.get("error") or answer["result"]

    assert ask("open", format=4, times=[], warnings=[]) == 0
    yield ask
    server.close()


def say(ask, seq, text):
    message = {"id": f"m{seq}", "role": "user", "content": [{"type": "text", "text": text}]}
    event = {"seq": seq, "time": seq, "type": "user/message", "surfaceOp": "append"}
    return ask("events", events=[event | {"data": message}], fresh=0, after=seq)


def step(ask, seq, text):
    say(ask, seq, text)
    answer = ask("request", route=ROUTE, purpose="step", keep=seq, added=[seq], pluginTools=[])
    added = [item["content"][0]["text"] if type(item) is dict else item for item in answer["added"]]
    return answer["keep"], added


def test_only_edits_that_changed_travel_back(ask):
    assert step(ask, 0, "first") == (0, [0])
    assert step(ask, 1, "second") == (1, [1])
    assert step(ask, 2, "hide 1") == (1, ["hidden", 2])
    assert step(ask, 3, "hide 1") == (3, [3])
    assert step(ask, 4, "hide 0 1") == (0, ["hidden", [1], 2, 3, 4])
    assert step(ask, 5, "hide 0") == (1, [1, 2, 3, 4, 5])


def test_unchanged_chunks_come_back_as_positions_and_held_ones_only_with_output(ask):
    step(ask, 0, "first")
    start = {"type": "block-start", "index": 0, "blockType": "text"}
    answer = ask("chunks", chunks=[start, ["text-delta", 0, *"abcd"], ["reasoning-delta", 1, "x"]])
    assert answer["out"] == [start, [1, 5]]
    assert answer["held"] == [{"type": "reasoning-delta", "index": 1, "text": "x"}]
    assert ask("chunks", chunks=[["reasoning-delta", 1, *"yz"]]) == {"out": []}
    assert "XYZ" in json.dumps(ask("chunks", chunks=[], end="aborted")["out"])


@pytest.mark.parametrize(
    ("times", "needed"), [([0, 1, 2, 3], 3), ([0, 1], 2), ([0, 7, 8, 9], 1), ([5], 0)]
)
def test_opening_drops_stored_events_that_dsh_no_longer_has(ask, times, needed):
    for seq in range(3):
        say(ask, seq, "text")
    ask("close")
    assert ask("open", format=4, times=times, warnings=[]) == needed
    assert say(ask, needed + 1, "text") == f"event {needed} of s is missing"


def test_an_unreadable_event_keeps_its_place(ask):
    odd = {"seq": 0, "time": 0, "type": "new/message", "surfaceOp": {"op": "new"}, "data": {}}
    assert ask("events", events=[odd], fresh=0, after=0) is None
    assert say(ask, 1, "text") is None


def test_a_damaged_record_of_outages_does_not_block_the_session(ask):
    assert ask("outages", outages=[{"turn": "?"}]) is True


def test_wrong_calls_get_a_reason(ask):
    assert "run `dsh-plugins link` again" in ask("hello", protocol=0)
    assert "no method named nothing" in ask("nothing")
    assert "is not open" in ask("step", session="other")


def test_blame_names_the_innermost_plugin_of_a_thread_that_serves_a_call(tmp_path, monkeypatch):
    site = tmp_path / "插件"
    (site / "family").mkdir(parents=True)
    (site / "x-0.dist-info").mkdir()
    (site / "x-0.dist-info" / "METADATA").write_text("Name: x\nVersion: 0")
    entries = "[dsh_core.plugins]\none = family.one.plugin\ntwo = family.two.plugin"
    (site / "x-0.dist-info" / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(site)

    def stack(*files):
        frames = (f'  File "{site / file}", line 3 in work\n' for file in files)
        text = "Thread 0x1 (most recent call first):\n" + "".join(frames)
        return text.encode("ascii", "backslashreplace").decode()

    assert blame(stack("family/two/a.py") + stack("re.py", "family/one/b.py"))[0] == "one"
    assert blame(stack("family/one/a.py") + stack("elsewhere.py")) is None
    tool = stack("family/two/a.py") + '  File "bridge/process.py", line 9 in respond\n'
    assert blame(tool + stack("elsewhere.py"))[0] == "two"
    assert blame(tool + stack("family/one/b.py"))[0] == "one"
    assert blame("Traceback (most recent call last):") is None
