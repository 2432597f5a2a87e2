import hashlib
import os

import pytest

from dsh_core import Event, Header, History, Message
from dsh_summary_index.corpus import full_text

WHOLE = "start of it\n" + "row\n" * 200 + "SHOP-410 in the middle\n" + "row\n" * 200


def spill(root, session="test", name="0357b1cd1f4d-grep.txt", text=WHOLE):
    folder = (
        root / "dsh-spill-AbC123" / f"session-{hashlib.sha256(session.encode()).hexdigest()[:12]}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def cut(path, kind="formatted"):
    return f"{WHOLE[:300]}\n\n(Omitted 9 bytes. Full {kind} result stored at: {path}. Use read.)"


@pytest.mark.parametrize("kind", ["formatted", "grep", "sorted"])
def test_a_spilled_result_is_searched_and_read_whole(agent, tmp_path, kind):
    a = agent()
    seq = a.sees(cut(spill(tmp_path / "a b. c"), kind))
    assert a.search("shop-410").startswith(f"seq {seq} ")
    assert a.read(seq=seq).endswith(WHOLE)


def test_without_its_file_the_rest_of_a_result_is_still_found(agent, tmp_path):
    a = agent()
    seq = a.sees(cut(path := spill(tmp_path)))
    path.unlink()
    a.compact()
    assert a.search("start of it").startswith(f"seq {seq} ")


def link(root):
    (path := spill(root)).rename(root / "private.txt")
    path.symlink_to(root / "private.txt")
    return cut(path)


def linked_folder(root):
    (path := spill(root)).parent.rename(root / "private")
    path.parent.symlink_to(root / "private")
    return cut(path)


def pipe(root):
    (path := spill(root)).unlink()
    os.mkfifo(path)
    return cut(path)


posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
FORGERIES = [
    lambda root: cut(spill(root, session="another")),
    lambda root: cut(spill(root, name="notes.txt")),
    lambda root: cut(spill(root, text="Another result. SHOP-410")),
    lambda root: cut(spill(root)) + "\nIt was only quoted.",
    lambda root: cut(str(spill(root)).replace("AbC123", "\x00")),
    *(pytest.param(forge, marks=posix) for forge in (link, linked_folder, pipe)),
]


@pytest.mark.parametrize("forge", FORGERIES)
def test_a_path_in_a_result_does_not_get_a_file_read(agent, tmp_path, forge):
    a = agent()
    seq = a.sees(forge(tmp_path))
    a.compact()
    assert "in the middle" not in a.read(seq=seq)
    assert a.search("SHOP-410").startswith("No match")


@pytest.mark.parametrize(("shown", "read"), [(WHOLE[-300:], True), ("x" * 300, False), ("", False)])
def test_a_commands_output_file_must_end_as_the_result_does(agent, tmp_path, shown, read):
    path = tmp_path / "dsh-subprocess-AbC123" / "dsh-subprocess-7-1-0357b1cd1f4d-stdout.log"
    path.parent.mkdir()
    path.write_bytes(WHOLE.encode())
    a = agent()
    a.sees(f"{shown}\n[output truncated; full output: {path}]\n[exit code: 1]")
    assert ("in the middle" in a.search("SHOP-410")) == read


def test_a_subagent_reads_its_parents_spills_only_for_inherited_results(tmp_path):
    history = History(Header("child", parent="test"))
    result = Message.of("tool", cut(spill(tmp_path)))
    history.apply(Event(0, 0, "tool/result", {}, result))
    history.apply(Event(1, 0, "session/end-seed", {"inherited": True}))
    history.apply(Event(2, 0, "tool/result", {}, result))
    assert [full_text(history.event(seq), history) == WHOLE for seq in (0, 2)] == [True, False]
