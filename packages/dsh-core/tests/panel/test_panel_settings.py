from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, create_model

from dsh_core import RoutePattern
from dsh_core.panel.in_dsh import handle
from dsh_core.panel.inputs import inputs_of

SETTINGS = "/api/settings"


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Nested(BaseModel):
    size: int = 1


class Foreign:
    pass


def toy_fields(view):
    return {field["key"]: field for field in view["sections"][0]["fields"]}


def state_of(view, key):
    field = toy_fields(view)[key]
    return field["value"], field["origin"], field["saved"]


@pytest.mark.parametrize(
    ("annotation", "kind", "options"),
    [
        (bool, "switch", None),
        (bool | Literal["auto"], "choice", [True, False, "auto"]),
        (bool | None, "choice", [True, False, None]),
        (Literal[0, 1], "choice", [0, 1]),
        (Colour, "choice", ["red", "blue"]),
        (float | None, "number", None),
        (int | Literal["auto"], "text", None),
        (Path, "text", None),
        (tuple[str, ...], "lines", None),
        (tuple[RoutePattern, ...], "routes", None),
        (list[int], "json", None),
        (Nested, "json", None),
        (Foreign, "json", None),
    ],
)
def test_each_type_gets_an_input(annotation, kind, options):
    config = ConfigDict(arbitrary_types_allowed=True)
    found = inputs_of(create_model("Model", __config__=config, field=(annotation, None)))["field"]
    assert (found["kind"], found.get("options")) == (kind, options)


def test_the_form_comes_from_the_model(ask):
    fields = toy_fields(ask("GET", SETTINGS))
    assert list(fields) == ["enabled", "shout", "atEnd", "fold", "low", "high", "note", "models"]
    assert fields["shout"]["label"] == ["Shout", "喊"]
    assert fields["atEnd"]["parent"] == "shout"


def test_looking_creates_no_store(ask, run):
    ask("GET", SETTINGS, session="new")
    assert ask("GET", "/api/sessions")["sessions"] == []
    assert ask("GET", "/api/turns", session="new") == {}
    assert not run.host.store.exists


def test_values_show_their_origin_and_reset_one_layer(ask, run):
    run.step("Hello.")
    ask("PUT", SETTINGS, {"toy": {"low": 2}})
    assert state_of(ask("GET", SETTINGS, session="test"), "low") == (2, "saved", False)
    ask("PUT", SETTINGS, {"toy": {"low": "3"}}, provider="test")
    view = ask("PUT", SETTINGS, {"toy": {"low": 4}}, session="test")
    assert state_of(view, "low") == (4, "session:test", True)
    run.host.session("child", parent="test").save()
    assert state_of(ask("GET", SETTINGS, session="child"), "low") == (4, "parent:test", False)
    view = ask("DELETE", SETTINGS, session="test", name="toy.low")
    assert state_of(view, "low") == (3, "provider:test", False)
    assert view["routes"] == [{"provider": "test", "model": "model"}]
    assert state_of(ask("DELETE", SETTINGS), "low") == (1, "default", False)


def test_a_change_takes_hold_at_the_next_step(ask, run):
    run.step("One.")
    ask("PUT", SETTINGS, {"toy": {"shout": True}}, session="test")
    assert not run.session.settings.values["toy"].shout
    run.step("Two.")
    assert run.session.settings.values["toy"].shout


@pytest.mark.parametrize(
    ("body", "query", "message"),
    [
        ({"toy": {"shout": True, "low": -1}}, {}, "toy.low cannot be -1"),
        ({"toy": {"shout": True, "low": 11}}, {}, "low must not be above high"),
        ({"toy": {"shuot": True}}, {}, "did you mean shout"),
        ({"toy": True}, {}, "toy must be given, as an object"),
        ([], {}, "must be a JSON object"),
        (b"{", {}, "not valid JSON"),
        ({"toy": {"shout": True}}, {"session": ""}, "session must be given"),
        ({"toy": {"shout": True}}, {"session": "a", "provider": "b"}, "not both"),
    ],
)
def test_a_wrong_change_saves_nothing(ask, run, body, query, message):
    assert message in ask("PUT", SETTINGS, body, 400, **query)["error"]
    assert run.host.store.overrides.scopes() == []


def test_a_page_overwrites_only_what_it_has_shown(ask):
    seen = ",".join(field["stamp"] for field in toy_fields(ask("GET", SETTINGS)).values())
    ask("PUT", SETTINGS, {"toy": {"low": 2}})
    refusal = ask("PUT", SETTINGS, {"toy": {"low": 3, "high": 9}}, 409, seen=seen, language="zh")
    assert refusal == {"error": "toy.low 已在别处改为 2，因此没有保存。"}
    ask("DELETE", SETTINGS, None, 409, seen=seen)
    view = ask("PUT", SETTINGS, {"toy": {"low": 2, "shout": True}}, seen=seen)
    assert [toy_fields(view)[key]["value"] for key in ("low", "high", "shout")] == [2, 10, True]


def test_the_badge_counts_top_level_rules_of_enabled_plugins(ask):
    def badge_after(**values):
        ask("PUT", SETTINGS, {"toy": values}, session="a")
        return ask("GET", "/api/badge", session="a")["rules"]

    assert [badge_after(), badge_after(shout=True), badge_after(fold=False)] == [1, 2, 1]
    assert badge_after(enabled=False) == 0
    assert ask("GET", "/api/badge", session="b")["rules"] == 1


def test_a_damaged_store_is_named_and_left_alone(ask, run):
    run.home.mkdir()
    run.host.store.path.write_bytes(junk := b"not a database" * 100)
    assert "store" in ask("GET", SETTINGS)["problems"][0]
    assert "store" in ask("GET", "/api/badge", session="a")["problems"][0]
    assert "store" in ask("PUT", SETTINGS, {"toy": {"low": 2}}, 503)["error"]
    assert run.host.store.path.read_bytes() == junk


def test_a_plugins_own_routes(ask):
    body = {"sessionId": "a", "rules": {"shout": True, "at_end": False, "gone": True}}
    assert ask("PUT", "/dsh-toy/rules", body)["ignored"] == ["gone"]
    state = ask("GET", "/dsh-toy/state", sessionId="a")
    assert (state["rules"]["shout"], state["rules"]["atEnd"]) == (True, False)
    words = {"en": "Shout", "zh": "喊", "enHint": "Loudly.", "zhHint": "Loudly."}
    assert (
        state["defs"][1] == {"key": "shout", "default": False, "parent": None, "rule": True} | words
    )
    assert not ask("GET", "/dsh-toy/state", sessionId="b")["rules"]["shout"]
    assert not ask("DELETE", "/dsh-toy/rules", sessionId="a")["rules"]["shout"]
    ask("PUT", "/dsh-toy/rules", {"rules": {"shout": True}}, 400)
    ask("DELETE", "/dsh-toy/rules", None, 400)
    ask("POST", "/dsh-toy/rules", body, 405)
    ask("GET", "/dsh-other/state", None, 404)


@pytest.fixture
def slash(run):
    def send(text, kind="success"):
        result = handle(run.host, "command", {"session": "test", "text": text})
        assert result["kind"] == kind, result
        return result["text"]

    return send


@pytest.mark.parametrize(
    "text",
    [
        " toy.shout=true",
        " set shout=on",
        " SHOUT true",
        " set toy.shout yes",
        " toy shout=true",
        " toy shout on",
        " shout = 'true'",
        " ｓｈｏｕｔ＝开",
    ],
)
def test_the_command_changes_one_session(slash, run, text):
    assert slash(text) == "toy.shout = true  (session)"
    assert run.host.resolve(session="test").values["toy"].shout
    assert not run.host.resolve(session="other").values["toy"].shout


def test_the_command_shows_and_resets(slash, run):
    slash(' note=two words models=[{provider: p, model: "*"}] low=2')
    values = run.host.resolve(session="test").values["toy"]
    assert (values.note, values.models[0].model, values.low) == ("two words", "*", 2)
    overview = slash("")
    assert "in this session: 1" in overview
    assert "toy.low = 2" in overview
    assert "toy.high" not in overview
    assert "toy.high = 10  (default)" in slash(" toy")
    assert "toy.low" not in slash(" reset low")
    assert "toy.note" not in slash(" reset")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" toy=false", {"enabled": False}),
        (" toy off", {"enabled": False}),
        (" toy = off low=2", {"enabled": False, "low": 2}),
        (" toy low=2 high=２０", {"low": 2, "high": 20}),
        (' note="my dir" low=2', {"note": "my dir", "low": 2}),
        (" note=“a low=2”", {"note": "a low=2"}),
        (r" note=C:\my dir\it's", {"note": r"C:\my dir\it's"}),
        (' note="a"b', {"note": '"a"b'}),
        (" note= low=2", {"note": "", "low": 2}),
        (" note a=b", {"note": "a=b"}),
    ],
)
def test_the_command_reads_what_people_type(slash, run, text, expected):
    slash(text)
    assert run.host.store.overrides.read(["session:test"]) == {"session:test": {"toy": expected}}
    slash(" reset all")
    assert run.host.store.overrides.scopes() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" low=11", "above high"),
        (" toy.shuot=1", "did you mean shout?"),
        (" toy shuot=1", "did you mean shout?"),
        (" toy shuot", "did you mean shout?"),
        (" shuot=1", "did you mean toy.shout?"),
        (" reset nope", "unknown key"),
        (" hlep", "/dsh-plugins help"),
        (' low="2" stray', "not stray"),
    ],
)
def test_the_command_explains_a_mistake(slash, text, message):
    assert message in slash(text, "error")


def test_words_follow_dshs_page_unless_a_language_is_set(slash, run):
    request = {"method": "GET", "path": "/api/badge", "query": {"language": "zh"}, "body": ""}
    assert handle(run.host, "panel", request)["status"] == 200
    assert slash("").startswith("本会话")
    assert slash(" shout=flase", "error").startswith(
        "toy.shout 不能是 'flase'；应为：true 或 false"
    )
    slash(" language=en")
    assert slash("").startswith("Rules active")
