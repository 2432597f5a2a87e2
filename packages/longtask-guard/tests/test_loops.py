import pytest

from dsh_core import Message, Opaque, Text, ToolCall, TurnStoppedError
from dsh_core.testing import call


def bash(command, result, **more):
    return [(call("bash", command=command, **more), result)]


def reads(count):
    return [[(call("read", path=f"{n}.py"), f"value = {n}")] for n in range(count)]


def play(run, steps):
    """Each step is a list of calls with their results. Returns how many were taken."""
    for taken, step in enumerate(steps):
        try:
            run.step(*(made for made, _ in step), cut=None)
        except TurnStoppedError:
            return taken
        run.results(*(result for _, result in step))
    return len(steps)


LS = bash("ls build", "main.o")
MAKE = bash("make", "Error: no rule")


@pytest.mark.parametrize(
    "cycle",
    [
        [LS],
        [MAKE],
        [LS + MAKE],
        reads(2),
        reads(5),
        [LS, LS, LS, MAKE],
        [bash("timeout 60 pytest", "Running 3 tests\n1 failed")],
        [bash("cat src/wait.py", "x = 1")],
        [bash("grep -rn 'a|await' src", "a.js:1: await b")],
        [bash("npm test", "1 failing, 2 pending")],
        [[(call("todo_write", text="Fix it"), "[pending] Fix it")]],
        [[(call("status"), "ok")]],
        [[(call("git_status"), "clean")]],
        [bash("git status", "nothing to commit")],
        [bash("gh run view 7", "completed: failure")],
        [bash("docker ps", "Cannot connect. Is the daemon running?")],
        [[(call("get_status", job="7"), "Error: no such job")]],
        [[(call("read", path="jobs.py"), "while pending:\n    step()")]],
        [[(call("read", path="jobs.py"), "pending = []\n" * 40)]],
        [[(call("browser_click", ref="e4"), "Error: no such element")]],
        [[(ToolCall("", "bash", '{"command": "ls'), "not JSON")]],
    ],
)
def test_a_loop_gets_two_notices_and_then_ends_the_turn(agent, cycle):
    run = agent()
    assert play(run, cycle * 4) == 4 * len(cycle)
    assert not run.reported("inject")
    assert "4 times in a row" in run.request().messages[-1].text
    assert play(run, cycle * 10) == 8 * len(cycle)
    assert ["will be stopped" in text for text in run.reported("inject")] == [False, True]
    assert len(run.reported("loop")) == 1
    assert "12 times" in run.reported("stop")[0]
    run.user("Try the same again.")
    assert play(run, cycle * 3) == 3 * len(cycle)
    assert len(run.reported("loop")) == 1


@pytest.mark.parametrize(
    "step",
    [
        lambda n: bash("pytest", f"1 failed in 0.{n}3s"),
        lambda n: bash("mvn test", f"BUILD FAILURE\nTotal time: {n}.2 s\nAt 10:00:{n:02}"),
        lambda n: bash("ls", f"Chunk ID: a{n}f\nWall time: 0.{n} seconds\nOutput:\nmain.o"),
        lambda n: bash("ls", f'{{"output": "a", "duration_seconds": 0.{n}}}'),
        lambda n: bash("ls", "main.o", description=f"Look, for the {n}th time"),
        lambda n: LS + MAKE if n % 2 else MAKE + LS,
        lambda n: [(call("read", **dict([("a", 1), ("b", 2)][:: 1 if n % 2 else -1])), "same")],
    ],
)
def test_timings_remarks_and_order_hide_no_loop(agent, step):
    assert play(agent(), [step(n) for n in range(20)]) == 12


@pytest.mark.parametrize(
    "step",
    [
        lambda n: bash("gh run view 7", f"{n} of 20 jobs done"),
        lambda n: bash("gh run view 7", f"* build in progress ({n}s)"),
        lambda n: bash("kubectl get pods", "web-1  0/1  Pending  0"),
        lambda n: bash("curl localhost/job/3", '{"state": "running", "error": null}'),
        lambda n: bash("./status", "任务进行中"),
        lambda n: bash("./status", "3 of 20 jobs done"),
        lambda n: [(call("read", path="status.txt"), "Copied 40%")],
        lambda n: bash("echo row >> data.txt", ""),
        lambda n: bash("sleep 30 && cat out", ""),
        lambda n: bash("Start-Sleep -Seconds 5; type out", ""),
        lambda n: bash("python -c 'import time; time.sleep(9)'", ""),
        lambda n: bash("./scripts/wait_for_db.sh", "no"),
        lambda n: bash("kubectl rollout status deploy/web --timeout=20s", "timed out"),
        lambda n: bash("sleep 5", "") if n % 2 else bash("curl localhost", "Connection refused"),
        lambda n: bash("tail -1 app.log", f"10:00:{n:02} heartbeat"),
        lambda n: bash("time ./parse big.csv", f"real 0m1.{n}s"),
        lambda n: bash("./lap", f"{n} ms"),
        lambda n: bash("./lock", f"The lock expires in {90 - n}s"),
        lambda n: bash("./job 7", f"job 7: {n} minutes elapsed"),
        lambda n: bash("./job 7", f"0 errors, ETA {90 - n} s"),
        lambda n: [(call("look"), f"<environment_state>x={n}</environment_state>")],
        lambda n: [(call("bash", command=["bash", "-lc", "sleep 9"]), "")],
        lambda n: [(call("BashOutput", bash_id="1"), "")],
        lambda n: [(call("write_stdin", session_id=1, chars=""), "")],
        lambda n: [(call("process", action="poll", id="a"), "")],
        lambda n: [(call("job", id="a", wait_seconds=30), "")],
        lambda n: [(call("computer", action="key", text="Tab"), "OK")],
        lambda n: bash("pytest", "1 failed") if n % 2 else [(call("write", text=str(n)), "ok")],
        lambda n: [*bash("pytest", "1 failed"), (call("write", text=str(n)), "ok")],
        lambda n: reads(6)[n % 6],
    ],
)
def test_polls_waits_and_progress_are_no_loop(agent, step):
    run = agent()
    assert play(run, [step(n) for n in range(30)]) == 30
    assert not run.reported("loop")


@pytest.mark.parametrize(
    "request_",
    ["Run it 20 times, to see if it is flaky.", "把测试跑二十次", "Poll it until it changes."],
)
def test_repeats_that_were_asked_for_pass(agent, request_):
    assert play(agent(request_), [bash("pytest", "1 passed")] * 20) == 20


@pytest.mark.parametrize(
    ("request_", "step"),
    [
        ("Push it.", bash("gh run view 123", "* main CI\n\nJOBS\nlint: success\n* build")),
        ("Deploy it.", bash("kubectl -n shop get pods", "web-1  0/1  Init:0/2")),
        ("Train it.", bash("squeue -j 42", "42 PD (Resources)")),
        ("Export it.", bash("curl -s localhost/jobs/7", '{"phase": 2}')),
        ("Export it.", [(call("get_status", job="7"), '{"done": false}')]),
        ("Keep running the test until it fails.", bash("pytest", "1 passed")),
        ("Monitor the log for errors.", bash("grep ERROR app.log", "")),
        ("一直检查，直到文件出现。", bash("ls out", "")),
    ],
)
def test_what_may_be_a_poll_gets_five_times_the_rounds(agent, request_, step):
    run = agent(request_)
    assert play(run, [step] * 20) == 20
    assert not run.reported("inject")
    assert play(run, [step] * 50) == 40
    assert len(run.reported("inject")) == 2


@pytest.mark.parametrize(("words", "loops"), [("Still waiting for it.", 0), ("Wait, again.", 1)])
def test_the_model_may_say_that_it_polls(agent, words, loops):
    run = agent()
    for _ in range(8):
        run.step(words, call("bash", command="ls out"))
        run.results("")
    assert len(run.reported("loop")) == loops


def test_a_factor_is_no_request_for_repeats(agent):
    assert play(agent("Make the build 10x faster."), [LS] * 20) == 12


@pytest.mark.parametrize(("pictures", "loops"), [(range(6), 0), ([0] * 6, 1)])
def test_a_screenshot_is_part_of_the_result(agent, pictures, loops):
    run = agent()
    for picture in pictures:
        play(run, [[(call("screenshot"), "Taken.")]])
        run.run.add(Message((Text("Screen:"), Opaque("image", extra={"n": picture})), role="user"))
    assert len(run.reported("loop")) == loops


def test_a_remark_by_the_person_starts_the_count_again(agent):
    run = agent()
    play(run, [LS] * 11)
    run.user("Keep checking.")
    assert play(run, [LS] * 11) == 11


def test_a_clients_own_notes_hide_no_loop(agent):
    run = agent()
    for n in range(12):
        play(run, [bash("ls", f"main.o\n<system-reminder>{n} steps</system-reminder>")])
        if n % 3 == 0:
            run.user(f"<environment_details>\nStep {n}\n</environment_details>")
    assert play(run, [LS]) == 0


def test_a_model_that_heeds_the_notice_goes_on(agent):
    run = agent()
    assert play(run, [LS] * 9 + reads(20) + [LS] * 9) == 38


def test_the_count_outlives_a_restart_and_a_compaction(agent):
    run = agent()
    play(run, [LS] * 6)
    run.restart()
    run.compact("Listing the folder.", keep=2)
    assert play(run, [LS] * 10) == 6
    assert len(run.reported("inject")) == 2


def test_a_secret_in_the_command_is_not_repeated(agent):
    run = agent()
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9" * 2
    play(run, [bash(f"GH_TOKEN={token} gh api x", "404")] * 13)
    assert token[4:20] not in str([a.text for a in run.activities])
    assert run.reported("stop")


def test_the_switch(agent):
    run = agent(stopLoops=False)
    assert play(run, [LS] * 20) == 20
    assert not run.reported("inject")
