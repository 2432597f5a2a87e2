"""Results are shortened before their first send, and nothing that an edit needs is lost."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsh_core import Request
from dsh_core.testing import call

MARKER = "[ctx-externalized]"
LINES = [f"\tvalue_{n} = compute({n})  # step {n}" for n in range(40)]
FILE = "\n".join(LINES)
NOISY = "".join(f"\x1b[32mPASS\x1b[0m test_{n}{' ' * 30}\r\n" for n in range(20))


def numbered(lines, first=1):
    return "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, first))


def shows_all(messages, lines):
    text = "\n".join(message.text for message in messages)
    return all(line in text for line in lines)


def test_terminal_noise_goes_and_can_be_read_back(task):
    t = task()
    progress = "".join(f"Fetching {n}%\r" for n in range(100))
    output = f"{NOISY}{progress}error: no route\r\n" + "retrying the mirror\n" * 50
    shown = t.use("sh", output, command="make test | tail -99")
    assert "PASS test_19\nFetching 99%\nerror: no route\nretrying the mirror\n" in shown
    assert "49 more of the line above" in shown
    assert t.run.tool("longtask_read", id=re.search(r"id=(\w+)", shown)[1]).endswith(output)


@pytest.mark.parametrize("arguments", [{"path": "a.txt"}, {"command": "cd x && cat a.txt"}])
def test_what_looks_like_noise_in_a_file_is_its_content(task, arguments):
    content = NOISY + "the same line again\r\n" * 50
    assert task().use("any", content, **arguments) == content


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("cat a.tsv", "id\tname\r\n" + "".join(f"{n:04}\tx\r\n" for n in range(40))),
        ("grep size a.py", "self.size: int = 1\n" * 3 + FILE),
    ],
)
def test_content_is_not_taken_for_line_numbers_or_paths(task, command, content):
    assert task().use("sh", content, command=command) == content


def test_a_listing_keeps_the_files_own_line_ends(task):
    lines = [f"{line} \r" for line in LINES]
    shown = task().use("read", f"File a.py:\n{numbered(lines)}", path="a.py")
    assert shown.split("\n")[1:] == [f"{n}→{line}" for n, line in enumerate(lines, 1)]


def test_a_search_names_each_file_once(task):
    matches = "".join(f"src/deep/module.py:{n * 7}:x = {n}\n" for n in range(3))
    shown = task().use("find", f"{matches}b.py:4:y", pattern="=")
    assert shown == "src/deep/module.py\n0:x = 0\n7:x = 1\n14:x = 2\nb.py:4:y"


def test_a_second_read_shows_what_changed_even_if_it_is_one_space(task):
    t = task()
    t.use("read", numbered(LINES), path="a.py")
    changed = [*LINES[:20], f" {LINES[20]}", *LINES[21:]]
    whole = numbered(changed, first=3)
    shown = t.use("read", whole, path="a.py").split("\n")
    assert [line.partition("→")[0] for line in shown if "→" in line] == [
        "3",
        "22",
        "23",
        "24",
        "42",
    ]
    assert f"23→ {LINES[20]}" in shown
    entry_id, offset = re.search(
        r"18 lines as in read a.py .*id=(\w+) offset=(\d+)", shown[1]
    ).groups()
    page = t.run.tool("longtask_read", id=entry_id, offset=int(offset))
    assert page.split("\n")[1] == whole.split("\n")[1]
    t.run.restart()
    t.read(3)
    assert not t.breaks()


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "a.py", "content": FILE},
        {"input": "*** Begin Patch\n*** Add File: a.py\n+" + "\n+".join(LINES)},
    ],
)
def test_a_read_may_refer_to_what_the_model_wrote(task, arguments):
    t = task()
    t.use("put", "ok", **arguments)
    assert "38 lines as in put a.py" in t.use("sh", FILE, command="cat a.py")


def test_a_model_that_asks_again_gets_the_whole_text(task):
    t = task()
    t.use("read", FILE, path="a.py")
    assert MARKER in t.use("read", FILE, path="a.py")
    assert t.use("sh", FILE, command="cat a.py") == FILE


@pytest.mark.parametrize(("result", "whole"), [("Could not find the text.", True), ("ok", False)])
def test_the_read_after_a_failed_edit_is_whole(task, result, whole):
    t = task()
    t.use("read", FILE, path="a.py")
    t.use("edit", result, path="a.py", old="x", new="y")
    assert (t.use("read", FILE, path="a.py") == FILE) == whole


@pytest.mark.parametrize("how", ["batch", "compaction", "summary request"])
def test_a_reference_never_outlives_its_target(task, how):
    t = task(keepRecentMessages=4)
    t.use("read", FILE, path="a.py")
    t.read(1, 10)
    t.use("read", FILE, path="b.py")
    t.use("read", FILE, path="c.py")
    if how == "batch":
        t.run.tool("longtask_externalize")
    elif how == "compaction":
        t.run.compact("Summary.", keep=4)
    sent = t.sent()
    if how == "summary request":
        messages = tuple(t.run.session.history.messages[-4:])
        sent = t.run.session.rewrite(Request(t.run.route, messages, purpose="compaction")).messages
    assert shows_all(sent[-4:], LINES)
    assert "lines as in read b.py" in sent[-1].text


@pytest.mark.parametrize(("limit", "whole"), [(10**6, 3), (2 * len(FILE) + 400, 2), (0, 1)])
def test_a_summary_gets_the_originals_that_fit(task, limit, whole):
    t = task()
    for name in "abc":
        t.use("read", FILE, path=name)
    messages = tuple(t.run.session.history.messages)
    request = Request(t.run.route, messages, purpose="compaction", size_limit=limit)
    assert [m.text for m in t.run.session.rewrite(request).messages].count(FILE) == whole


def test_what_was_sent_whole_is_never_trimmed_later(task):
    t = task(trimResults=False)
    t.use("read", FILE, path="a.py")
    t.use("read", FILE, path="b.py")
    t.read(1, 10)
    t.change(trimResults=True)
    t.run.restart()
    assert t.sent() == tuple(t.run.session.history.messages)


def test_a_read_back_is_never_trimmed(task):
    t = task()
    t.use("read", FILE, path="a.py")
    entry_id = re.search(r"id=(\w+)", t.use("read", FILE, path="b.py"))[1]
    t.run.step(call("longtask_read", id=entry_id))
    assert t.sent()[-1].text.endswith(FILE)


def test_a_plan_that_is_read_again_refers_to_a_copy_that_stays(task):
    t = task(externalizeAtChars=0, keepRecentMessages=2)
    t.use("read", FILE, path="plan.md")
    assert "38 lines as in read plan.md" in t.use("read", FILE, path="plan.md")
    t.read(40)
    assert t.sent()[2].text == FILE


READS = st.tuples(st.integers(0, 20), st.integers(21, 40))


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(READS | st.sampled_from(["restart", "compact", "batch"]), min_size=6, max_size=16))
def test_every_line_of_a_result_without_a_stub_is_in_sight(task, actions):
    t = task(keepRecentMessages=3, cooldownMessages=0)
    for number, action in enumerate(actions):
        before = t.sent()
        if action == "restart":
            t.run.restart()
            assert t.sent() == before
        elif action == "compact":
            t.run.compact("Summary.", keep=min(4, len(before) - 1))
        elif action == "batch":
            t.run.tool("longtask_externalize")
        else:
            t.use("read", "\n".join(LINES[slice(*action)]), path=f"{number}.py")
        sent = t.sent()
        for at, original in enumerate(t.run.session.history.messages):
            if not sent[at].text.startswith(MARKER):
                assert shows_all(sent[: at + 1], original.text.split("\n"))


def test_a_second_read_shows_a_changed_line_end(task):
    t = task()
    t.use("read", FILE, path="a.py")
    changed = FILE.replace(LINES[20], f"{LINES[20]}\r")
    assert f"{LINES[20]}\r\n" in t.use("read", changed, path="a.py")


@pytest.mark.parametrize("between", [FILE.replace("compute(20)", "broken()"), "No such file."])
def test_a_reference_says_when_its_target_is_not_the_latest_of_that_name(task, between):
    t = task()
    t.use("read", FILE, path="a.py")
    t.use("read", between, path="a.py")
    t.read(2, 10)
    assert "as in read a.py above, 1 before the latest" in t.use("read", FILE, path="a.py")
    t.run.restart()
    t.read(1, 10)
    assert not t.breaks()


def test_a_diff_from_any_command_keeps_its_line_ends(task):
    diff = "@@ -1,30 +1,30 @@\n" + "".join(f"-line {n}\r\n+line {n}\n" for n in range(30))
    assert task().use("sh", diff, command="git log -p -1") == diff


@pytest.mark.parametrize(
    "command",
    [
        "/bin/cat a.rst",
        "docker exec web cat a.rst",
        "LC_ALL=C sed -n 1,9p a.rst",
        "jq -r .body a.json",
        "python -c \"print(open('a.rst').read())\"",
    ],
)
def test_a_file_is_whole_however_it_is_printed(task, command):
    content = f"Title\n{'=' * 60}\n" * 4
    assert task().use("sh", content, command=command) == content


def test_lines_that_differ_in_a_word_are_not_redraws(task):
    names = ["alpha", "beta", "gamma", "delta", "epsilon"]
    output = "".join(f"error: {name} is missing from the archive\r" for name in names)
    shown = task().use("sh", output, command="./check")
    assert all(name in shown for name in names)


def test_a_match_without_a_path_is_set_off_from_the_file_above(task):
    matches = "".join(f"src/deep/module.py:{n * 7}:x\n" for n in range(3))
    shown = task().use("sh", f"{matches}40:x", command="grep -rn x src; grep -n x setup.py")
    assert shown.endswith("14:x\n\n40:x")
