"""Pass-back, reports, reviews and settings."""

import pytest

from dsh_core import Reasoning, Route
from dsh_core.testing import call, reply_chunks
from dsh_thinking_guard.original import ORIGINAL


@pytest.mark.parametrize(
    ("provider", "setting", "passed"),
    [
        ("deepseek-official", "auto", True),
        ("moonshot", "auto", True),
        ("openrouter.ai", "auto", True),
        ("Groq", "auto", False),
        ("api.groq.com", "auto", False),
        ("api.mistral.ai", "auto", False),
        ("cerebras-free", "auto", False),
        ("groq", True, True),
        ("moonshot", False, False),
    ],
)
def test_pass_back(guard, provider, setting, passed):
    session = guard.session(passReasoning=setting)
    session.route = Route(provider, "m")
    session.step(Reasoning("Why."), "So.")
    session.step(Reasoning("Alone."))
    session.step(Reasoning("Signed.", replay={"signature": "s"}), "So.")
    sent = session.request().messages
    assert [m.reasoning for m in sent[1:]] == ["Why." if passed else "", "Alone.", "Signed."]
    assert session.session.history.messages[1].reasoning == "Why."
    assert session.request().messages[1] is sent[1]


def test_each_repair_is_reported_once_and_a_clean_reply_not_at_all(guard):
    session = guard.session()
    session.step(Reasoning("Why <b>."), "\n", "So [1] <", call("ping"))
    session.results("Done.")
    session.step(f"<think>Why.</think>{guard.dsml()}{guard.dsml()}")
    assert session.reported("repair") == ["tagged thought moved to reasoning", "2 calls restored"]


def test_report_only_changes_nothing(guard):
    session = guard.session(reportOnly=True)
    chunks = reply_chunks(f"Why.</think>{guard.dsml()}")
    assert list(session.session.pipeline(session.request()).stream(chunks)) == chunks
    assert "report only: 1 call restored" in session.reported("repair")


def test_review_counts_faults_and_suggests_rules(guard):
    session = guard.session()
    session.step("Fine.")
    assert session.session.review() == []
    for _ in range(2):
        session.step("<think>Why.</think>So.")
        session.step(Reasoning("Hmm, the config"), "uration.", call("ping"))
        session.step("Hmm, the user wants it.", call("ping"))
        session.step(Reasoning("Let me add it up."), "Let me add it up.\nFour.")
        session.step("Let me see.", call("ping"))
    faults, *rules = [finding for _, finding in session.session.review()]
    assert faults.data == {"repairs": {"thought": 2}}
    keys = ["dedupeText", "wrapThinking", "seamRepair", "letmeRewrite"]
    assert [rule.suggest for rule in rules] == [{key: True} for key in keys]


def test_subagents_inherit_rules_and_may_override_them(guard, scripted):
    parent = scripted(guard.plugins)
    parent.host.store.overrides.write("session:test", "thinking-guard", {"dsml_split": False})
    child = parent.host.session("child", parent="test")
    assert child.settings.values["thinking-guard"].dsml_split is False
    assert parent.host.session("other").settings.values["thinking-guard"].dsml_split is True
    parent.host.store.overrides.write("session:child", "thinking-guard", {"dsml_split": True})
    child.refresh()
    assert child.settings.values["thinking-guard"].dsml_split is True


def test_the_state_file_of_the_original():
    state = {
        "sessions": {"s1": {"seamRepair": True}, "s2": None},
        "providers": {"groq": {"replayThinking": False}, "deepseek": {"replayThinking": True}},
    }
    scopes = ORIGINAL.read_state_file(state)
    assert scopes["session:s1"] == {"seamRepair": True}
    assert scopes["provider:groq"] == {"passReasoning": False}
    assert scopes["provider:deepseek-official"] == {"passReasoning": True}
    assert "session:s2" not in scopes


@pytest.mark.parametrize(
    ("model", "tag", "sent"),
    [
        ("MiniMax-M2", "think", "<think>\nPlan.\n</think>\n\nLooking."),
        ("minimax-m3", "mm:think", "<mm:think>\nPlan.\n</mm:think>\n\nLooking."),
        ("qwen3", "think", "Looking."),
    ],
)
def test_minimax_gets_its_thinking_back_in_its_tags(guard, tmp_path, model, tag, sent):
    session = guard.session(tmp_path)
    session.route = Route("host", model)
    step = session.step(f"<{tag}>\nPlan.\n</{tag}>\n\nLooking.", call("ping"))
    assert step.shown == "Looking."
    session.results("pong")
    session.restart()
    reply = session.request().messages[1]
    assert (reply.text, len(reply.tool_calls)) == (sent, 1)
    assert ("Plan." in reply.reasoning) == ("Plan." not in sent)
