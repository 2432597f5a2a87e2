"""Rows that other versions of the clients write, and sessions that are hard to script."""

import json

import pytest

from dsh_core import TokenUsage
from dsh_core.frontends.replay.playback import Counts
from dsh_core.frontends.replay.recordings import open_recording


def texts(request):
    return [message.all_text for message in request.messages]


def usages(outcome):
    events = outcome.session.history.events
    return [
        e.data.get("usage", {}).get("inputTokens") for e in events if e.type == "assistant/message"
    ]


@pytest.fixture
def finishes(play, plugin):
    def of(path):
        seen = []
        play(path, {"watcher": plugin(llm_reply=lambda reply: seen.append(reply.finish.kind))})
        return seen

    return of


# Claude Code


def row(kind, uuid, parent, **more):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", **more}


def user(uuid, parent, content=None, **more):
    return row("user", uuid, parent, message={"content": content or uuid}, **more)


def reply(uuid, parent, block=None, id=None, output=1, **more):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": output}
    content = [block or {"type": "text", "text": uuid}]
    message = {"id": id or uuid, "model": "m", "content": content, "usage": usage}
    return row("assistant", uuid, parent, message=message, **more)


def use(id):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {}}


def result(uuid, parent, call):
    return user(uuid, parent, [{"type": "tool_result", "tool_use_id": call, "content": uuid}])


def boundary(uuid, before, **metadata):
    more = {"logicalParentUuid": before, "compactMetadata": metadata}
    return row("system", uuid, None, subtype="compact_boundary", **more)


START = [user("u1", None), reply("a1", "u1")]
CLAUDE = {
    "a rewind": ([*START, user("x", "a1"), reply("y", "x"), user("u2", "a1")], "u1 a1 u2"),
    "a rewind to the start": ([*START, user("u2", None)], "u2"),
    "a rewind to a hook's row": (
        [*START, row("progress", "p", "a1"), user("x", "p"), reply("y", "x"), user("u2", "p")],
        "u1 a1 u2",
    ),
    "a link that passes by the rest of a turn": (
        [
            *(user("u1", None), reply("a1", "u1", use("c")), row("progress", "p", "a1")),
            *(result("r", "a1", "c"), reply("a2", "r"), user("u2", "p")),
        ],
        "u1 {} r a2 u2",
    ),
    "a link to a row that was never written": ([*START, user("u2", "lost")], "u1 a1 u2"),
    "rows that a resume wrote again": ([*START, *START, user("u2", "a1")], "u1 a1 u2"),
    "parallel calls": (
        [
            *(user("u1", None), reply("a1", "u1", use("c"), "m"), result("r1", "a1", "c")),
            *(reply("a2", "a1", use("d"), "m"), result("r2", "a2", "d"), user("u2", "r1")),
        ],
        "u1 {}\n{} r1 r2 u2",
    ),
    "a call with no result, and a result with no call": (
        [user("u1", None), reply("a1", "u1", use("c")), result("r", "a1", "z"), user("u2", "r")],
        "u1 {} aborted u2",
    ),
    "a subagent's rows": (
        [*START, user("x", None, isSidechain=True), user("u2", "a1")],
        "u1 a1 u2",
    ),
    "a compaction": (
        [*START, boundary("b", "lost"), user("s", "b", isCompactSummary=True), user("u2", "s")],
        "s u2",
    ),
    "a summary with no boundary, first": (
        [user("s", None, isCompactSummary=True), user("u2", "s")],
        "s u2",
    ),
    "a link to what a compaction kept": (
        [
            *START,
            boundary(
                "b", "a1", preservedSegment={"headUuid": "a1", "tailUuid": "a1", "anchorUuid": "s"}
            ),
            *(user("s", "b", isCompactSummary=True), user("u2", "a1")),
        ],
        "s a1 u2",
    ),
    "cleared results": (
        [
            *(user("u1", None), reply("a1", "u1", use("c")), result("r", "a1", "c")),
            row("system", "m", "r", subtype="microcompact_boundary")
            | {"microcompactMetadata": {"compactedToolIds": ["c"]}},
            user("u2", "m"),
        ],
        "u1 {} [Old tool result content cleared] u2",
    ),
}


@pytest.mark.parametrize("case", CLAUDE)
def test_claude_codes_live_branch(case, write, play):
    rows, expected = CLAUDE[case]
    outcome, requests = play(write([*rows, reply("end", "u2")]))
    assert " ".join(texts(requests[-1])) == expected
    assert not outcome.unknown_rows


def test_claude_codes_usage_counts_once_and_its_errors_are_no_steps(write, play):
    error = reply("e", "a2")
    error["message"]["model"] = "<synthetic>"
    rows = [
        user("u1", None),
        reply("a1", "u1", id="m"),
        reply("a2", "a1", id="m", output=70),
        error,
    ]
    outcome, _ = play(write([{"type": "summary", "leafUuid": "x"}, *rows]))
    assert outcome.counts == Counts(1, 1, 0, 0)
    assert outcome.bill.without_plugins.tokens == TokenUsage(100, 70, 900)


def test_replies_under_one_id_are_told_apart_by_their_input(write, play):
    rows = [user("r0", None)]
    for n in (1, 2, 3):
        rows += [
            reply(f"a{n}", f"r{n - 1}", use(f"c{n}"), "same"),
            result(f"r{n}", f"a{n}", f"c{n}"),
        ]
        rows[-2]["message"]["usage"]["input_tokens"] = n
    assert usages(play(write(rows))[0]) == [1, 2, 3]


def test_a_turn_goes_on_through_a_compaction(write, play):
    rows = [*START, boundary("b", "lost"), user("s", "b", isCompactSummary=True), reply("a2", "s")]
    assert play(write(rows))[0].counts == Counts(1, 2, 0, 1)


def test_a_thought_that_the_person_cut_off_is_no_empty_reply(write, finishes):
    thought = {"type": "thinking", "thinking": "Hm."}
    rows = [
        *(user("u1", None), reply("a1", "u1", thought)),
        *(user("u2", "a1"), reply("a2", "u2", thought)),
        *(user("i", "a2", "[Request interrupted by user]"), user("u3", "i")),
        reply("a3", "u3", thought),
    ]
    assert finishes(write(rows)) == ["stop", "aborted", "aborted"]


def test_a_thought_with_no_stop_reason_was_cut_if_other_replies_have_one(write, finishes):
    rows = [user("u1", None), reply("a1", "u1", {"type": "thinking", "thinking": "Hm."})]
    rows += [user("u2", "a1"), reply("a2", "u2")]
    rows[-1]["message"]["stop_reason"] = "end_turn"
    assert finishes(write(rows)) == ["aborted", "stop"]


@pytest.mark.parametrize(("id_", "is_copy"), [("msg_" + "A" * 24, True), ("msg_1", False)])
def test_a_reply_that_a_resume_dated_anew_is_known_by_a_unique_id(id_, is_copy, write):
    def identities(day):
        rows = [user("u", None), reply("a", "u", id=id_, timestamp=f"2025-08-0{day}T00:00:00Z")]
        return open_recording(write(rows)).identities

    assert (identities(1) == identities(2)) == is_copy


# Codex


def line(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def item(kind, **payload):
    return line("response_item", type=kind, **payload)


def event(kind, **payload):
    return line("event_msg", type=kind, **payload)


def dated_id(number):
    return f"{number:08}-0000-7000-8000-000000000000"


def said(role, text):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def count(tokens, total):
    last = {"input_tokens": tokens + 900, "cached_input_tokens": 900, "output_tokens": 5}
    info = {"last_token_usage": last, "total_token_usage": {"total_tokens": total}}
    return line("event_msg", type="token_count", info=info)


META = line("session_meta", id="t", base_instructions={"text": "system"})
PATCH = item("custom_tool_call", call_id="c", name="apply_patch", input="*** Begin")
PATCHED = item("custom_tool_call_output", call_id="c", output="ok")
TWO_PATCHES = [
    *(PATCH, PATCHED),
    item("custom_tool_call", call_id="d", name="apply_patch", input="*** Begin"),
    item("custom_tool_call_output", call_id="d", output="ok"),
]
CONTEXT = line("turn_context", model="gpt")
DONE = said("assistant", "done")


@pytest.mark.parametrize(
    "rows",
    [
        [PATCH, count(1, 1), PATCHED, count(1, 1), DONE, count(2, 2)],
        [PATCH, PATCHED, count(1, 1), DONE, count(2, 2), count(2, 2)],
        [CONTEXT, count(1, 1), PATCH, PATCHED, CONTEXT, count(1, 1), count(2, 2), DONE],
    ],
    ids=["after the reply", "after the result", "before the reply"],
)
def test_codex_logs_usage_in_several_places(rows, write, play):
    limits_only = line("event_msg", type="token_count", info=None)
    outcome, requests = play(write([META, said("user", "go"), limits_only, *rows]))
    assert usages(outcome) == [1, 2]
    assert texts(requests[1]) == ["system", "go", '{"input":"*** Begin"}', "ok"]
    assert not outcome.unknown_rows


def test_codex_rolls_turns_back_and_compacts_without_a_summary(write, play):
    search = item("tool_search_call", call_id="s", arguments={"query": "q"})
    kept = [said("user", "one")["payload"], {"type": "compaction", "encrypted_content": "x"}]
    rows = [
        *(META, said("user", "<environment_context>"), said("user", "one"), search),
        *(item("tool_search_output", call_id="s", tools=[]), item("web_search_call"), DONE),
        *(said("user", "two"), DONE, said("user", "three"), DONE),
        line("event_msg", type="thread_rolled_back", num_turns=2),
        line("compacted", message="", replacement_history=kept),
        *(said("user", "four"), DONE),
    ]
    outcome, requests = play(write(rows))
    assert outcome.counts == Counts(2, 3, 1, 1)
    assert texts(requests[-1]) == ["system", "[The summary is encrypted.]", "one", "four"]


def test_words_before_a_call_that_never_came_are_no_stop(write, finishes):
    started, complete, aborted = (
        line("event_msg", type=kind) for kind in ("task_started", "task_complete", "turn_aborted")
    )
    turn = [started, said("user", "go"), said("assistant", "Let me look:")]
    rows = [META, *turn, complete, *turn, aborted, *turn]
    assert finishes(write(rows)) == ["stop", "aborted", "aborted"]


def test_a_codex_subagent_does_not_replay_what_it_copied(write, play):
    meta = line("session_meta", id="c", parent_thread_id="t", subagent_history_start_ordinal=3)
    rows = [meta, said("user", "old"), DONE, said("user", "errand"), DONE]
    outcome, requests = play(write([row | {"ordinal": n} for n, row in enumerate(rows)]))
    assert list(map(texts, requests)) == [["old", "done", "errand"]]
    assert outcome.session.info.header.parent


def test_a_longer_copy_of_a_log_whose_replies_look_alike_adds_its_own_steps(write, command):
    turn = [said("user", "go"), item("reasoning", encrypted_content="REDACTED"), DONE]
    write([META, *turn], "logs/early.jsonl")
    folder = write([META, *turn * 3], "logs/late.jsonl").parent
    (route,) = json.loads(command("scan", folder, "--json").out)["routes"]
    assert route["steps"] == 3


def test_two_codex_subagents_that_say_the_same_both_count(write, command):
    for n in (2, 4):
        own = line("session_meta", id=dated_id(n), parent_thread_id="t")
        turn = [event("task_started", turn_id=dated_id(n + 1)), said("user", "go"), DONE]
        path = write([own, META, *turn], f"logs/{n}.jsonl")
    assert json.loads(command("scan", path.parent, "--json").out)["subagents"] == 2


def test_the_first_codex_logs_have_bare_items(write, play):
    header = {"id": "t", "timestamp": "2025-08-01T00:00:00Z", "instructions": None}
    state = {"record_type": "state"}
    rows = (header, state, said("user", "go"), state, *TWO_PATCHES, state, DONE)
    outcome, _ = play(write([row.get("payload", row) for row in rows]))
    assert (outcome.counts, outcome.unknown_rows) == (Counts(1, 2, 2, 0), {})


def test_results_amid_the_calls_of_one_codex_reply(write, play):
    rows = [META, said("user", "go"), CONTEXT, count(1, 1), *TWO_PATCHES]
    outcome, _ = play(write([*rows, CONTEXT, count(2, 2), PATCH, PATCHED, count(3, 3), DONE]))
    assert (outcome.counts, usages(outcome)) == (Counts(1, 3, 3, 0), [1, 2, 3])


@pytest.mark.parametrize(
    "ending",
    [
        [said("user", "<turn_aborted>"), event("turn_aborted")],
        [said("user", "<turn_aborted>")],
        [event("task_complete")],
        [],
    ],
    ids=["by the person", "in a version without events", "by an error", "by a kill"],
)
def test_a_codex_thought_that_was_cut_off_is_no_empty_reply(ending, write, finishes):
    turn = [event("task_started"), said("user", "go")]
    rows = [META, *turn, item("reasoning", summary=[]), *ending, *turn, DONE, count(1, 1)]
    assert finishes(write(rows)) == ["aborted", "stop"]


def test_codexs_turns_end_without_a_reply_or_before_new_instructions(write, play):
    failed = [event("task_started"), said("user", "one"), event("task_complete")]
    resumed = [said("developer", "rules"), said("user", "three"), DONE]
    rows = [META, *failed, said("user", "two"), DONE, *resumed]
    assert play(write(rows))[0].counts == Counts(3, 2, 0, 0)


def test_an_old_codex_compaction_keeps_the_newest_prompts(write, play):
    turns = [row for text in ("x" * 80_000, "two", "three") for row in (said("user", text), DONE)]
    _, requests = play(write([META, *turns, line("compacted", message="summary"), DONE]))
    assert texts(requests[-1]) == ["system", "summary", "two", "three"]


@pytest.mark.parametrize("copied", [[], [DONE]], ids=["counts alone", "with an answer"])
def test_a_codex_subagent_without_ordinals_leaves_its_parents_usage(copied, write, play):
    older, own, newer = map(dated_id, (1, 2, 3))
    rows = [
        line("session_meta", id=own, parent_thread_id="t"),
        *(event("task_started", turn_id=older), said("user", "old"), count(7, 7), *copied),
        *(event("task_started", turn_id=newer), line("inter_agent_communication", content="go")),
        *(PATCH, count(1, 8), PATCHED, DONE, count(2, 9)),
    ]
    outcome, requests = play(write(rows))
    assert (outcome.counts.steps, usages(outcome)[-2:]) == (2, [1, 2])
    assert texts(requests[0])[-1] == "go"


# pi

PI_HEADER = {"type": "session", "id": "s", "timestamp": "2026-01-01T00:00:00Z"}


def entry(role, text, **more):
    content = [{"type": "text", "text": text}] if text else []
    return {"type": "message", "message": {"role": role, "content": content, **more}}


def test_pi_follows_the_last_entry_to_the_root(write, play):
    tree = [
        ("1", None, entry("user", "one")),
        ("2", "1", entry("assistant", "a")),
        ("3", "2", entry("user", "abandoned")),
        ("4", "3", entry("assistant", "b")),
        ("5", "2", {"type": "branch_summary", "summary": "tried"}),
        ("6", "5", {"type": "hologram"}),
        ("7", "6", entry("user", "two")),
        ("8", "7", entry("assistant", "c")),
    ]
    rows = [row | {"id": id_, "parentId": parent} for id_, parent, row in tree]
    outcome, requests = play(write([PI_HEADER | {"version": 3}, *rows]))
    assert list(map(texts, requests)) == [["one"], ["one", "a", "tried", "two"]]
    assert outcome.unknown_rows == {"hologram": 1}


def test_an_old_pi_log_is_a_list_and_names_rows_by_number(write, play):
    rows = [
        *(PI_HEADER, entry("user", "one"), entry("assistant", "a"), {"type": "model_change"}),
        *(entry("user", "two"), entry("assistant", "", stopReason="aborted")),
        {"type": "compaction", "summary": "s", "firstKeptEntryIndex": 3},
        *(entry("bashExecution", "", command="ls", output="f"), entry("user", "three")),
        entry("assistant", "b"),
    ]
    outcome, requests = play(write(rows))
    assert outcome.counts == Counts(3, 2, 0, 1)
    assert texts(requests[-1]) == ["s", "two", "Ran `ls`\nf", "three"]


def test_a_stream_that_broke_off_in_an_empty_block_is_no_step(write, play):
    cut = entry("assistant", "\n", stopReason="aborted")
    rows = [PI_HEADER, entry("user", "one"), cut, entry("user", "two"), entry("assistant", "a")]
    assert list(map(texts, play(write(rows))[1])) == [["one", "two"]]


def test_a_kept_result_keeps_its_call(write, play):
    call = entry("assistant", "", content=[{"type": "toolCall", "id": "c", "name": "read"}])
    rows = [
        *(PI_HEADER, entry("user", "one"), call, entry("toolResult", "r", toolCallId="c")),
        {"type": "compaction", "summary": "s", "firstKeptEntryIndex": 3},
        entry("assistant", "a"),
    ]
    assert texts(play(write(rows))[1][-1]) == ["s", "{}", "r"]


def chain(*rows):
    """A log of version 3, whose rows are named by their number."""
    linked = (row | {"id": str(n), "parentId": n and str(n - 1)} for n, row in enumerate(rows))
    return [PI_HEADER | {"version": 3}, *linked]


def edit(target):
    return {"type": "context_edit", "targetId": target, "replacement": None}


PI_CALL = [{"type": "toolCall", "id": "c", "name": "read"}]


def test_pi_pays_for_a_failed_reply_forgets_it_and_goes_on_in_the_same_turn(write, play):
    failed = entry("assistant", "", content=PI_CALL, stopReason="error", usage={"input": 7})
    rows = chain(
        *(entry("user", "one"), entry("assistant", "a"), entry("user", "two"), failed, edit("3")),
        *(entry("assistant", "", stopReason="error"), entry("assistant", "b")),
        {"type": "compaction", "summary": "s", "firstKeptEntryId": "2"},
        *(entry("user", "three"), entry("assistant", "c")),
    )
    outcome, requests = play(write(rows))
    assert list(map(texts, requests[2:])) == [["one", "a", "two"], ["s", "two", "b", "three"]]
    assert (outcome.counts, usages(outcome)[1]) == (Counts(3, 4, 1, 1), 7)
    assert not outcome.unknown_rows


def test_a_new_pi_logs_its_system_prompt_and_edits_of_its_history(write, play):
    rows = chain(
        entry("system", "", sections={"preamble": "Be brief.", "gone": None, "cwd": "/work"}),
        *(entry("user", "one"), entry("assistant", "", content=PI_CALL)),
        *(entry("toolResult", "r", toolCallId="c"), entry("system", "", toolsRemoved=[])),
        *(edit("3"), edit("1"), {"type": "usage"}, entry("assistant", "a")),
    )
    outcome, requests = play(write(rows))
    cleared = "[Old tool result content cleared]"
    assert texts(requests[-1]) == ["Be brief.\n\n/work", "one", "{}", cleared]
    assert outcome.unknown_rows == {"context_edit": 1}


# opencode


def message(id_, role, time, *parts, **info):
    info |= {"id": id_, "role": role, "time": {"created": time * 1000, "completed": time * 1000}}
    return {
        "info": info,
        "parts": [{"type": "text", "text": p} if type(p) is str else p for p in parts],
    }


def step_finish(**tokens):
    return {"type": "step-finish", "tokens": tokens}


def tool(**time):
    state = {"status": "completed", "input": {}, "output": "long", "time": time}
    return {"type": "tool", "callID": "c", "tool": "read", "state": state}


@pytest.fixture
def export(write):
    return lambda *messages, **info: write(
        json.dumps({"info": info, "messages": messages}).encode()
    )


def test_opencode_clears_results_and_undoes_messages(export, play):
    path = export(
        message("1", "user", 1, "one"),
        message("2", "assistant", 2, tool(compacted=3500)),
        message("3", "assistant", 3, "a"),
        message("4", "user", 4, "two", {"type": "hologram"}),
        message("5", "assistant", 5, "b"),
        message("6", "user", 6, "undone"),
        message("7", "assistant", 7, "c"),
        revert={"messageID": "6"},
    )
    outcome, requests = play(path)
    assert [texts(r)[2] for r in requests[1:]] == ["long", "[Old tool result content cleared]"]
    assert outcome.unknown_rows == {"hologram": 1}


def test_opencodes_steps_are_its_requests(export, play, finishes):
    first = step_finish(input=1000, output=5, reasoning=2, total=1005)
    second = step_finish(input=2000, output=5, reasoning=2, total=2007)
    path = export(
        message("1", "user", 1, "one"),
        message("2", "assistant", 2),  # Abandoned before the provider answered.
        message("3", "user", 3, "two"),
        message("4", "assistant", 4, tool(), first, "a", second),
        message("5", "user", 5, {"type": "compaction"}),
        message("6", "assistant", 6, summary=True, error={"name": "APIError"}),
    )
    outcome, _ = play(path)
    assert outcome.counts == Counts(2, 2, 1, 0)
    assert outcome.bill.without_plugins.tokens == TokenUsage(3000, 12)
    assert finishes(path) == ["tool-calls", "stop"]
