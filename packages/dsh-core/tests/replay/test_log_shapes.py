"""Rows that other versions of the clients write, and sessions that are hard to script."""

import json

import pytest

from dsh_core import TokenUsage
from dsh_core.frontends.replay.playback import Counts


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


# Codex


def line(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def item(kind, **payload):
    return line("response_item", type=kind, **payload)


def said(role, text):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def count(tokens, total):
    last = {"input_tokens": tokens + 900, "cached_input_tokens": 900, "output_tokens": 5}
    info = {"last_token_usage": last, "total_token_usage": {"total_tokens": total}}
    return line("event_msg", type="token_count", info=info)


META = line("session_meta", id="t", base_instructions={"text": "system"})
PATCH = item("custom_tool_call", call_id="c", name="apply_patch", input="*** Begin")
PATCHED = item("custom_tool_call_output", call_id="c", output="ok")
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


def test_the_first_codex_logs_have_bare_items(write, play):
    header = {"id": "t", "timestamp": "2025-08-01T00:00:00Z", "instructions": None}
    items = [row["payload"] for row in (said("user", "go"), PATCH, PATCHED, DONE)]
    outcome, _ = play(write([header, {"record_type": "state"}, *items]))
    assert (outcome.counts, outcome.unknown_rows) == (Counts(1, 2, 1, 0), {})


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
