import json
from typing import Annotated, Literal

import pytest
from click.testing import CliRunner
from pydantic import Field, model_validator

from dsh_core import Host, InputError, Original, PluginSpec, Route, RoutePattern, Settings
from dsh_core.cli import config
from dsh_core.cli.main import cli
from dsh_core.testing import ScriptedSession


class Toy(Settings):
    keep_recent: Annotated[int, Field(ge=0)] = 1
    mode: bool | Literal["auto"] = "auto"
    folder: str = "here"
    models: tuple[RoutePattern, ...] = ()


def read_state(document):
    return {f"session:{name}": values for name, values in document["sessions"].items()}


@pytest.fixture
def plugins(plugin):
    original = Original({"keepRecent": 40, "mode": False}, read_state)
    return {"my-toy": plugin(PluginSpec(settings=Toy, original=original))}


@pytest.fixture
def host(plugins, dsh_home):
    dsh_home.mkdir(parents=True)
    with Host(plugins) as host:
        yield host


@pytest.fixture
def run(plugins, host, monkeypatch):
    monkeypatch.setattr(config, "Host", lambda: Host(plugins))
    return lambda *arguments: CliRunner().invoke(cli, ["config", *map(str, arguments)])


def kept(resolved):
    return resolved.values["my-toy"].keep_recent, resolved.origins["my-toy"]["keep_recent"]


def test_each_layer_outranks_those_before_it(host, plugins, monkeypatch):
    def now():
        with Host(plugins) as fresh:
            fresh.session("child", parent="parent")
            return kept(fresh.resolve(session="child", provider="p"))

    assert now() == (1, "default")
    host.settings.path.write_text("my-toy: {keepRecent: 2}")
    assert now() == (2, "settings.yaml")
    host.settings.save("global", "my-toy", {"keep_recent": 3})
    assert now() == (3, "saved")
    monkeypatch.setenv("DSH_PLUGINS_MY_TOY__KEEP_RECENT", "4")
    assert now() == (4, "environment")
    host.settings.save("provider:p", "my-toy", {"keepRecent": 5})
    assert now() == (5, "provider:p")
    host.settings.save("session:parent", "my-toy", {"keepRecent": 6})
    assert now() == (6, "parent:parent")
    host.settings.save("session:child", "my-toy", {"keepRecent": 7})
    assert now() == (7, "session:child")


def test_settings_are_inherited_through_eight_parents(host):
    host.settings.save("session:0", "my-toy", {"keepRecent": 9})
    sessions = [host.session(str(n), parent=str(n - 1) if n else None) for n in range(10)]
    assert [kept(session.settings)[0] for session in sessions] == [9] * 9 + [1]


def test_an_edit_applies_at_the_next_step_and_a_bad_one_keeps_the_last_good(plugins, tmp_path):
    session = ScriptedSession(plugins, tmp_path)
    session.step("x")
    path = session.host.settings.path
    for text in ("my-toy: {keepRecent: 5}", "my-toy: {keepRecent: -2}", "my-toy: [unclosed"):
        before = kept(session.session.settings)
        path.write_text(text)
        assert kept(session.session.settings) == before
        session.step("x")
        assert kept(session.session.settings) == (5, "settings.yaml")
    assert len(session.reported("warning")) >= 2
    session.host.close()


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfmy-toy:\r\n\r\n  keepRecent: 7\r\n  mode: true\r\n",
        "my-toy:\n  keep_recent: 7\n  mode: on\n".encode("utf-16"),
        b"My_Toy:\n  KEEP-RECENT: '7'\n  Mode: 'TRUE'\n  folder:\n",
        b'{"myToy": {"keepRecent": 7, "mode": true}}',
    ],
)
def test_a_file_as_people_save_it(host, data):
    host.settings.path.write_bytes(data)
    resolved = host.resolve().checked()
    assert resolved.values["my-toy"] == Toy(keep_recent=7, mode=True)
    assert not resolved.warnings


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (
            b"my-toy: {mode: sometimes}",
            "my-toy.mode cannot be 'sometimes'; expected true or false or 'auto'",
        ),
        (b"my-toy: {keepRecent: -1}", "greater than or equal to 0"),
        (b"my-toy: {models: [{provider: a}]}", "the key model"),
        (b"my-toy: {keepRecent: 1, keep_recent: 2}", "twice"),
        (b"my-toy:\n  mode: true\nmy-toy:\n  mode: false", "line 3: my-toy is given twice"),
        (b"my-toy:\n\tmode: true", "line 2"),
        (b"my-toy: true", "must be a mapping"),
        (b"- my-toy", "one mapping"),
        (b"# caf\xe9\n", "UTF-8"),
        (b"[" * 5000, "nested too deeply"),
        (b"a: &a [*a]", "nested too deeply"),
        (b"#" * (2 << 20), "limit"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_wrong_file_is_named_with_its_cause(host, data, words):
    host.settings.path.write_bytes(data)
    with pytest.raises(InputError, match=r"settings\.yaml") as error:
        host.resolve().checked()
    assert words in str(error.value)


def test_unknown_names_warn_and_suggest(host):
    host.settings.path.write_text("my-toy: {keepRecnt: 3}\nmy-tyo: {}\nlanguage: ZH")
    resolved = host.resolve().checked()
    assert "did you mean keepRecent?" in resolved.warnings[1]
    assert "did you mean my-toy?" in resolved.warnings[0]
    assert resolved.language == "zh"


def test_the_environment_needs_its_prefix_and_takes_json_lists(host, monkeypatch):
    monkeypatch.setenv("ENABLED", "false")
    monkeypatch.setenv("DSH_PLUGINS_MY_TOY__MODELS", '[{"provider": "a*", "model": "m[1m]"}]')
    settings = host.resolve().checked().values["my-toy"]
    assert settings.enabled
    assert settings.models[0].matches(Route("abc", "m[1m]"))
    assert not settings.models[0].matches(Route("abc", "m1"))


def test_config_set_show_and_unset(run, host):
    assert run("set", "my-toy.keepRecent", "5").exit_code == 0
    run("set", "my-toy.folder=[x]", "my-toy.models=[{provider: a, model: b}]", "--session", "s")
    shown = json.loads(run("show", "my-toy", "--session", "s", "--json").stdout)
    assert shown["my-toy.keepRecent"] == {"value": 5, "origin": "saved"}
    assert shown["my-toy.folder"] == {"value": "[x]", "origin": "session:s"}
    assert shown["my-toy.models"]["value"] == [{"provider": "a", "model": "b"}]
    assert run("unset", "my-toy.keep_recent").stdout == "my-toy.keepRecent = 1  (default)\n"
    assert not host.settings.path.exists()


@pytest.mark.parametrize(
    "typed", ["200,000", " 200 000 ", "２００，０００", "200_000", "200'000", "200K", "20万"]
)
def test_a_number_is_read_as_people_type_it(host, typed):
    assert host.settings.parse([f"my-toy.keepRecent={typed}"]) == {
        "my-toy": {"keep_recent": 200_000}
    }


@pytest.mark.parametrize("typed", ["4o", "2,5", "0,500", "1,000 000", "20,00", "1.0005k", ""])
def test_a_doubtful_number_is_refused_in_both_languages(host, typed):
    with pytest.raises(InputError, match="expected a whole number") as error:
        host.settings.parse([f"my-toy.keepRecent={typed}"])
    assert error.value.phrase.say("zh") == f"my-toy.keepRecent 不能是 {typed!r}；应为：整数"


def test_config_set_saves_all_or_nothing(run, host):
    result = run("set", "my-toy.mode=true", "my-toy.keepRecent=-3")
    assert (result.exit_code, "greater than" in result.stderr) == (1, True)
    assert host.resolve().values["my-toy"] == Toy()
    assert "did you mean mode?" in run("set", "my-toy.mod=true").stderr


PATCH = """
- insert:
    - {id: row-1, name: '@someone/dsh-my-toy', config: {keepRecent: 3}}
    - {id: other, name: dsh-my-toy-box, config: {mode: true}}
- {id: row-1, config: {keepRecent: 40, mode: false, folder: there, gone: 1, enabled: !!js "x"}}
"""


def test_import_takes_only_what_the_user_changed(run, host, tmp_path):
    (tmp_path / "cordis.patch.yml").write_text(PATCH)
    result = run("import", tmp_path / "cordis.patch.yml")
    assert host.resolve().values["my-toy"] == Toy(folder="there")
    assert "my-toy.gone" in result.stderr
    assert "my-toy.enabled" in result.stderr
    old = tmp_path / "settings.yaml.imported"
    old.write_text("llm: {a: 1}\nmy-toy:\n  models:\n    - {provider: a, model: b}\n")
    run("import", old)
    assert host.resolve().values["my-toy"].models == (RoutePattern(provider="a", model="b"),)


def test_import_reads_a_state_file(run, host, tmp_path):
    path = tmp_path / "My-Toy (1).JSON"
    path.write_text('{"sessions": {"s": {"mode": true, "keepRecent": 40}}}', "utf-8-sig")
    assert run("import", path).stdout == "my-toy.mode = true  (session:s)\n"
    assert host.resolve(session="s").values["my-toy"] == Toy(mode=True)
    path.write_text("{}")
    assert "not as my-toy writes it" in run("import", path).stderr


def test_a_key_without_its_plugin_is_pointed_to_it(run):
    assert "did you mean my-toy.keepRecent?" in run("set", "keepRecent=2").stderr
    assert "did you mean my-toy.keepRecent?" in run("set", "keepRecnt=2").stderr
    assert "did you mean my-toy.enabled?" in run("set", "my-toy=false").stderr


def test_the_newest_good_file_stands_in_for_a_broken_one(host):
    host.home.mkdir(parents=True, exist_ok=True)
    for text in ("1", "[", "2", "3", "2", "["):
        host.settings.path.write_text(f"my-toy: {{keepRecent: {text}}}")
        resolved = host.resolve()
    assert (resolved.values["my-toy"].keep_recent, len(resolved.errors)) == (2, 1)


def test_import_refuses_values_that_clash(plugin, monkeypatch, dsh_home, tmp_path):
    class Range(Settings):
        low: int = 1
        high: int = 5

        @model_validator(mode="after")
        def ordered(self):
            assert self.low < self.high, "low must be under high"
            return self

    with Host({"range": plugin(PluginSpec(settings=Range, original=Original({})))}) as host:
        monkeypatch.setattr(config, "Host", lambda: host)
        (tmp_path / "old.yaml").write_text("range: {low: 9}")
        result = CliRunner().invoke(cli, ["config", "import", str(tmp_path / "old.yaml")])
        assert (result.exit_code, "low must be under high" in result.stderr) == (1, True)
        assert host.store.overrides.scopes() == []
