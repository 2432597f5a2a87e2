import hashlib

import pytest
from pydantic import SecretStr

from dsh_core import Finding, PluginSpec, Settings, ToolCall, load_json, replace
from dsh_core.model.events import ClientCopy
from dsh_core.model.provider_error import ProviderError
from dsh_core.panel.api import Api
from dsh_core.panel.calls import Call
from dsh_core.runtime.steps.sent_texts import SentText
from dsh_core.testing import call

LONG = "".join(f"line {number}\n" for number in range(400))


def get(run, name, **query):
    answer = Api(run.host).answer(Call("GET", f"/api/{name}", {"session": "test"} | query))
    assert answer.status == 200, answer.body
    return load_json(answer.body)


def outline(run):
    return [row.get("kind") or row["role"] for row in get(run, "conversation")["rows"]]


def test_reports_stand_in_their_place_and_a_plugins_message_is_shown_once(run):
    run.user("Go.")
    run.run.step(run.route).fail(ProviderError("other", "overloaded", 529))
    run.step("mend")
    run.step("Done.")
    assert outline(run) == ["user", "failure", "assistant", "repair", "plugin", "assistant"]
    inject = next(e for e in get(run, "timeline")["entries"] if e["kind"] == "inject")
    assert get(run, "row", key=inject["key"])["row"]["blocks"][0]["text"] == "Carry on."


def test_a_failure_is_worded_in_both_languages_and_keeps_no_key(run):
    run.user("Go.")
    run.run.step(run.route).fail(ProviderError("other", "no such key: hunter2", 401))
    run.end_turn("error")
    [entry] = get(run, "timeline")["entries"]
    assert [text.strip() for text in entry["text"]] == [
        "The provider answered with HTTP 401.",
        "供应商返回了 HTTP 401。",
    ]


def test_a_turn_that_ends_in_an_error_shows_it(run):
    run.user("Go.")
    run.end_turn("error")
    assert outline(run) == ["user", "failure"]
    assert get(run, "overview")["figures"]["troubles"] == 1


def test_a_turn_counts_as_rescued_once_and_not_if_it_was_given_up(plugin, scripted):
    def report(ctx, reply):
        ctx.report("empty", "asked again")
        ctx.report("empty", "asked again", gave_up=reply.text == "lost")

    run = scripted({"p": plugin(llm_reply=report)})
    for reply in ("saved", "lost", "saved"):
        run.user("Go.")
        run.step(reply)
    assert get(run, "session")["figures"]["rescuedTurns"] == 2


@pytest.mark.parametrize(
    "sent", ["", "stub", LONG, LONG[:70] + "[cut]\n" + LONG[-30:], "a\rb\ud83d"]
)
def test_a_sent_text_comes_back_exactly_and_shares_the_originals_lines(sent):
    kept = SentText.of(LONG, sent, 0)
    assert (kept.text(LONG), kept.length) == (sent, len(sent))
    assert len(kept.pieces) <= 5


def test_a_message_is_given_as_it_was_and_as_it_was_sent(plugin, scripted):
    def shorten(ctx, request):
        def stub(message):
            if message.role != "tool":
                return message
            digest = hashlib.sha256(message.text.encode()).hexdigest()[:32]
            ctx.files.write("archive", f"{digest}.txt", message.text).unlink()
            return message.with_text("line 0\n[cut]")

        return replace(request, messages=list(map(stub, request.messages)))

    run = scripted({"p": plugin(llm_request=shorten)}, tools=["read"])
    run.user("Go.")
    run.step(call("read", path="a.log"))
    run.results(LONG)
    run.step("Read it.")
    run.restart()
    run.user("More.")
    run.step("No more.")
    run.compact("Short.")
    kept = get(run, "kept")
    assert kept["files"] == []  # It was deleted, and the store has its text.
    [label] = kept["messages"]
    assert (label["tool"], label["subject"], label["shortenedAt"]) == ("read", "a.log", [2])
    row = get(run, "row", key=label["key"])["row"]
    assert (row["blocks"][0]["text"], row["sent"]) == (LONG, "line 0\n[cut]")
    assert row["fate"] == "compacted"


def test_search_pages_through_compacted_messages_and_decoded_arguments(run):
    run.user("Go.")
    for number in range(60):
        run.step(ToolCall(f"c{number}", "read", '{"path": "\\u5bfc\\u51fa.PY"}'))
        run.results("nothing")
    run.compact("Short.")
    found = get(run, "search", q="py 导出", start="50")
    assert (found["found"], len(found["hits"])) == (60, 10)
    assert found["hits"][0]["step"] == 51
    assert "导出.PY" in found["hits"][0]["excerpt"]


@pytest.mark.parametrize("query", [{"count": "-1"}, {"count": "1001"}, {"start": "9" * 5000}])
def test_a_page_out_of_bounds_is_refused(ask, run, query):
    run.step("Fine.")
    assert (
        "whole number"
        in ask("GET", "/api/conversation", None, 400, session="test", **query)["error"]
    )


class Options(Settings):
    limit: int = 1
    token: str = ""
    secret: SecretStr = SecretStr("")


def test_findings_use_the_settings_of_the_run_and_no_key_is_kept(plugin, scripted):
    spec = PluginSpec(
        settings=Options, review=lambda ctx: [Finding("Limit", str(ctx.settings.limit))]
    )
    given = {"limit": 7, "token": "hunter2", "secret": "hunter3"}
    run = scripted({"p": plugin(spec)}, settings={"p": given})
    run.step("One.")
    run.step("Two.")
    assert list(run.session.kept("settings")) == [{"p": {"limit": 7}}]
    run._settings = {"p": {"limit": 2, "enabled": False}}
    run.restart()
    assert [finding["text"] for finding in get(run, "findings")["findings"]] == ["7"]


def test_withdrawn_text_is_not_shown_found_or_exported(plugin, scripted):
    def keep(ctx, reply):
        ctx.files.write("archive", hashlib.sha256(reply.text.encode()).hexdigest(), reply.text)
        ctx.report("repair", f"mended {reply.text}", before=reply.text, count=2)

    run = scripted({"p": plugin(llm_reply=keep)}, tools=["read"])
    run.user("My hunter2.")
    run.step("Your hunter2.", call("read", path="/a/hunter2/b"))
    run.results("All of hunter2.")
    history = run.session.history
    result = history.messages[-1].with_text("Some of hunter2.")
    run.run.conversation.prune(history.surface[-1], result, ClientCopy("k", "same"))
    run.run.conversation.drop(list(history.surface), withdrawn=True)
    run.user("Go.")
    run.step("Done.")
    rows = get(run, "conversation")["rows"]
    assert [row["fate"] for row in rows if "role" in row] == [*["withdrawn"] * 3, "", ""]
    assert [row["count"] for row in rows if "kind" in row] == [2, 2]
    assert get(run, "session")["heading"]["title"] == "Go."
    assert get(run, "search", q="hunter2")["found"] == 0
    assert get(run, "sessions", q="hunter2")["found"] == 0
    assert "hunter2" not in get(run, "export")["html"]
